"""Says which files an approved host command accounts for.

Nobody can tell who wrote a file, and the sandbox goes on while the command runs. So it accounts
only for what it names, and only if it is a command that writes what it names.
"""

import os

from enclave_tui.base import data
from enclave_tui.base.paths import is_within, unversioned_name
from enclave_tui.policy.git_config import git_text

_MAX_WORDS = 200
_ADDING = (("submodule", "add"), ("worktree", "add"))


def is_expected(argv: list[str], folder: str, path: str, *, was_guarded: bool) -> bool:
    """Tells whether a host command accounts for a change to the path.

    `was_guarded` tells that the file was read-only inside, until the host replaced it.
    """
    lists = data.load("builtin/host_commands")
    program = unversioned_name(argv[0])
    if program in lists["interpreters"].split():
        scripts = (os.path.join(folder, word) for word in argv[1:_MAX_WORDS])
        text = " ".join([*argv[1:], *map(git_text, filter(os.path.isfile, scripts))])
        if os.path.relpath(path, folder) in text or path in text:
            return True
        words = [word.strip("'\";&|()") for word in text.split()[:_MAX_WORDS]]
        starts = (index for index, word in enumerate(words) if word == "git")
        return any(_by_git(words[index + 1 :], folder, path, was_guarded) for index in starts)
    if program == "git":
        return _by_git(argv[1:], folder, path, was_guarded)
    if program in lists["writers"].split():
        return any(_is_named(word, folder, path) for word in argv[1:])
    return argv[1:3] == ["mcp", "add"] and os.path.basename(path) in (".mcp.json", "mcp.json")


def git_subcommand(arguments: list[str], folder: str) -> tuple[list[str], str]:
    """Returns the subcommand with its arguments, and the folder that git runs it in."""
    words = iter(arguments)
    for word in words:
        if word in ("-C", "-c", "--git-dir", "--work-tree", "--namespace"):
            value = next(words, "")
            folder = os.path.join(folder, value) if word == "-C" else folder
        elif not word.startswith("-"):
            return [word, *words], os.path.realpath(folder)
    return [""], folder


def _by_git(arguments: list[str], folder: str, path: str, was_guarded: bool) -> bool:
    (subcommand, *rest), folder = git_subcommand(arguments, folder)
    if subcommand == "config":
        return path == f"{folder}/.git/config"
    if subcommand in ("clone", "init") or (subcommand, *rest[:1]) in _ADDING:
        # A clone's folder is named after its address, unless another is given.
        names = [*rest, *(os.path.basename(word).removesuffix(".git") for word in rest), ".git"]
        return any(_is_named(name, folder, path) for name in names)
    return (
        was_guarded and subcommand in data.load("builtin/host_commands")["git"]["checkouts"].split()
    )


def _is_named(word: str, folder: str, path: str) -> bool:
    named = os.path.normpath(os.path.join(folder, word))
    return is_within(path, named) and not is_within(folder, named)
