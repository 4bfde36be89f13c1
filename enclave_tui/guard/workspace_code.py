"""Says when a host command would run code that the sandbox can change."""

import os

from enclave_tui.base import data
from enclave_tui.base.paths import MAX_PATH, unversioned_name
from enclave_tui.base.text import short_path
from enclave_tui.policy.git_config import git_text, global_config
from enclave_tui.policy.policy import Policy
from enclave_tui.quarantine.expected import git_subcommand
from enclave_tui.quarantine.hook_managers import hook_names
from enclave_tui.quarantine.references import work_tree_of
from enclave_tui.quarantine.repository import repository_at

_MAX_WORDS = 200


def workspace_code(policy: Policy, argv: list[str], folder: str) -> str:
    """Returns a sentence that says how it would, or "" if we know of no way."""
    if not policy.sandboxed:
        return ""
    lists = data.load("builtin/host_commands")
    name = unversioned_name(argv[0])
    if name not in lists["interpreters"].split():
        return _by_program(policy, argv, folder)
    if name == "python" and "-m" in argv and policy.can_influence(folder):
        return "python loads modules from this folder, which the sandbox can change."
    words = [word.strip("'\";&|()") for each in argv[1:] for word in each.split()][:_MAX_WORDS]
    loaders = {*lists["interpreters"].split(), ".", "source", "<"}
    for index, word in enumerate(words):
        path = os.path.join(folder, word)
        before = [name, *(each for each in words[:index] if not each.startswith("-"))][-1]
        is_file = len(path) < MAX_PATH and os.path.isfile(path) and not before.endswith(">")
        # A file that is piped to a shell has the shell after it.
        loaded = {
            before,
            unversioned_name(before),
            *map(unversioned_name, words[index + 1 : index + 3]),
        } & loaders
        if is_file and (loaded or os.access(path, os.X_OK)) and policy.can_influence(path):
            return f"{name} may run {short_path(word)}, which the sandbox can change."
        if found := _by_program(policy, words[index:], folder):
            return found
    return ""


def _by_program(policy: Policy, argv: list[str], folder: str) -> str:
    name = unversioned_name(argv[0])
    if name == "git":
        return _by_git(policy, argv[1:], folder)
    if name == "gh" and argv[1:2] == ["pr"] and argv[2:3] in (["create"], ["checkout"], ["merge"]):
        return _by_git(policy, ["push" if argv[2] == "create" else "checkout"], folder)
    if name in data.load("builtin/host_commands")["runners"].split():
        named = (os.path.join(folder, word[:MAX_PATH]) for word in argv[1:_MAX_WORDS])
        if any(map(policy.can_influence, [folder, *filter(os.path.exists, named)])):
            return f"{name} obeys files in the project, which the sandbox can change."
    return ""


def _by_git(policy: Policy, arguments: list[str], folder: str) -> str:
    lists = data.load("builtin/host_commands")["git"]
    (subcommand, *_), folder = git_subcommand(arguments, folder)
    tree = work_tree_of(folder)
    if subcommand in lists["without_hooks"].split() or not tree:
        return ""
    if not policy.can_influence(folder) and not policy.can_influence(tree):
        return ""
    for place in repository_at(tree).hook_folders(global_config()):
        for hook in lists["hooks"].get(subcommand, "").split() or sorted(hook_names()):
            if os.access(f"{place}/{hook}", os.X_OK) and not _is_only_lfs(f"{place}/{hook}"):
                return (
                    f"git runs its {hook} hook, and so may run files that the sandbox can change."
                )
    return ""


def _is_only_lfs(hook: str) -> bool:
    """Recognises the hooks that `git lfs install` writes, which run nothing of the project's."""
    lines = git_text(hook).split("\n")
    return (
        len(lines) == 3 and lines[1].startswith("command -v git-lfs") and lines[2][:8] == "git lfs "
    )
