"""Works out what a project's folder needs, and what in it the host would later run."""

import os
from collections.abc import Sequence
from functools import cache

from enclave_tui.base import data, locations, parallel
from enclave_tui.base.errors import SettingsError
from enclave_tui.base.files import read_bytes
from enclave_tui.base.folder_search import listing
from enclave_tui.base.paths import is_within, real_path
from enclave_tui.base.spelling import fold
from enclave_tui.policy.git import GitPaths
from enclave_tui.policy.git_config import GitConfig, git_text
from enclave_tui.policy.needs import Needs, expand
from enclave_tui.policy.resolver import Resolver
from enclave_tui.policy.rules import IfMissing, Rule
from enclave_tui.settings.settings import Settings

GIT = "git's hooks and config"
GIT_CONFIG = "your git config"
OTHER_WORKTREE = "another worktree of the project"
HOST_WOULD_RUN = "files that the host would run"
# Searching even an empty folder costs as much as looking at this many files.
_LOOKS_PER_ROOT = 20


def protections(root: str, git: GitPaths, *, is_workspace: bool = False) -> list[Needs]:
    """Returns what stays read-only in a writable folder, even if missing at a workspace's top."""
    hooks, settings = Needs(GIT), Needs(HOST_WOULD_RUN)
    hooks.protected = git.protected
    names = data.load("builtin/paths")["protected"]
    for tree in sorted({root, *git.trees}):
        # Thousands of folders may hold none of them, and one listing shows that.
        listed = {fold(name) for name in listing(tree)[0]} if os.access(tree, os.R_OK) else None
        is_top = is_workspace and tree == root
        if not is_top and listed is not None and listed.isdisjoint(_first_names()):
            continue
        for name in names:
            may_exist = listed is None or name.partition("/")[0].lower() in listed
            if is_top or (may_exist and os.path.exists(f"{tree}/{name}")):
                settings.protected[f"{tree}/{name}"] = "report"
    return [hooks, settings]


def protections_in(roots: list[str], config: GitConfig, resolver: Resolver) -> list[Needs]:
    """Returns the protections of more writable folders, each of which has to be searched."""

    def search(share: Sequence[str]) -> list[tuple[str, dict[str, IfMissing]]]:
        return [
            (each.source, each.protected)
            for root in filter(os.path.isdir, share)
            for each in protections(root, GitPaths(root, config, resolver=resolver))
            if each.protected
        ]

    found = []
    for part in parallel.in_slices(search, roots, _LOOKS_PER_ROOT):
        for source, protected in part:
            found.append(needs := Needs(source))
            needs.protected = protected
    return found


@cache
def _first_names() -> set[str]:
    return {name.partition("/")[0].lower() for name in data.load("builtin/paths")["protected"]}


def git_needs(settings: Settings, git: GitPaths, config: GitConfig) -> list[Needs]:
    own, repository = Needs(GIT_CONFIG), Needs("the workspace's repository")
    own.protected = dict.fromkeys(config.files, "report")
    # Without them git would commit what is ignored, and under another name.
    named = config["core.excludesfile"] + config["core.attributesfile"] + config["core.hookspath"]
    own.shown = list(filter(os.path.isabs, named))
    repository.shown = list(filter(None, (git.top, git.outside, *git.pointers())))
    if git.outside and settings["sandbox.workspace"] == "read-write":
        repository.writable[git.outside] = ""
    return [own, repository]


def apart(workspace: str, allowed: list[Rule]) -> list[Rule]:
    """Returns write rules that close the other checkouts, where a wider rule would open them."""
    project = locations.project_of(workspace)
    others = [real_path(locations.worktrees_folder()), *([project] if project != workspace else [])]
    rules = []
    for folder in others:
        if any(rule.allow and is_within(folder, rule.path) for rule in allowed):
            inside = (rule for rule in allowed if rule.target.startswith(f"{folder}/"))
            rules += [Rule(False, folder, OTHER_WORKTREE), *inside]
    return rules


def others_state(workspace: str) -> Needs:
    """Protects which branch the other checkouts are on, and what they have staged."""
    needs, project = Needs(OTHER_WORKTREE), locations.project_of(workspace)
    linked, ours = f"{project}/.git/worktrees", real_path(locations.worktrees_folder())
    folders = [f"{project}/.git"] if project != workspace else []
    for name in listing(linked)[1] if os.path.isdir(linked) else ():
        tree = os.path.dirname(git_text(f"{linked}/{name}/gitdir"))
        if is_within(tree, ours) and not is_within(workspace, tree):
            folders.append(f"{linked}/{name}")
    # Only these files, since `git gc` takes locks in every worktree's folder.
    needs.protected = {f"{folder}/{name}": "" for folder in folders for name in ("HEAD", "index")}
    return needs


def jj_needs(workspace: str, config: GitConfig, *, writable: bool) -> tuple[list[Needs], str]:
    """Returns Jujutsu's needs, and any store that the workspace names but that doesn't name it."""
    own = f"{workspace}/.jj"
    repository, settings, git = (
        Needs("the workspace's repository"),
        Needs("jj's config"),
        Needs(GIT),
    )
    store = f"{own}/repo"
    if os.path.isfile(store):
        settings.protected[store] = ""
        store = real_path(os.path.join(own, git_text(store).replace("\0", "")))
    # A sandbox could have written the pointer. Only a store that points back counts.
    if not is_within(real_path(store), workspace):
        if not _lists(store, workspace):
            return [settings], real_path(store)
        repository.shown = [store]
        main = store.removesuffix("/.jj/repo")
        if git_text(f"{store}/store/git_target") != "../../../.git":
            git.protected = GitPaths(f"{store}/store", config).protected
        elif real_path(f"{main}/.git") == f"{main}/.git" and os.path.isdir(f"{main}/.git"):
            repository.shown.append(f"{main}/.git")
            git.protected = GitPaths(main, config).protected
        repository.writable = dict.fromkeys(repository.shown if writable else (), "")
        settings.protected[f"{store}/store/git_target"] = ""
    for kind, start in (("repos", f"{store}/config"), ("workspaces", f"{own}/workspace-config")):
        settings.protected |= {f"{start}.toml": "report", f"{start}-id": "report"}
        # jj keeps these settings in the home folder, under a random name.
        if (name := git_text(f"{start}-id")).isalnum():
            settings.shown += filter(os.path.isdir, expand(f"$XDG_CONFIG_HOME/jj/{kind}/{name}"))
    return [repository, settings, git], ""


def _lists(store: str, workspace: str) -> bool:
    """Tells whether a store's list of workspaces, a protocol buffer, has this one's path."""
    try:
        index = read_bytes(f"{store}/workspace_store/index") or b""
    except SettingsError:
        return False
    for path in map(os.fsencode, (workspace, os.path.relpath(workspace, store))):
        high, low = divmod(len(path), 128)
        if b"\x12" + bytes([low | 128, high] if high else [low]) + path in index:
            return store.endswith("/.jj/repo")
    return False
