"""Finds what Jujutsu needs to write for a workspace, and what it would later run on the host."""

import os

from enclave_tui.base.errors import SettingsError
from enclave_tui.base.files import read_bytes
from enclave_tui.base.paths import is_within, real_path
from enclave_tui.policy.git import GitPaths
from enclave_tui.policy.git_config import GitConfig, git_text
from enclave_tui.policy.needs import Needs, expand
from enclave_tui.policy.projects import GIT


def jj_needs(workspace: str, config: GitConfig, *, writable: bool) -> tuple[list[Needs], str]:
    """Returns the needs, and any store that the workspace names but that doesn't name it."""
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
