"""Deals with git commands that write or remove a submodule's protected `.git` file or config."""

import os
import subprocess

from enclave_tui.git_shim.call import Call, Words
from enclave_tui.git_shim.touched import destination

_OF_ONE_REPOSITORY = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")


def recurses(call: Call) -> bool:
    """Tells whether the command checks submodules out too."""
    words = Words(call.arguments)
    if call.subcommand not in ("switch", "checkout", "reset", "restore"):
        return False
    if words.has("--no-recurse-submodules") or words.has("--recurse-submodules"):
        return words.has("--recurse-submodules")
    return call.ask("config", "--get", "--type=bool", "submodule.recurse") == "true"


def rewritten(call: Call, touched: set[str], pointers: set[str]) -> set[str]:
    """Git writes the file again, unchanged, for each submodule that it checks out."""
    if not call.recurses:
        return set()
    is_forced = Words(call.arguments).has("--hard -f --force --discard-changes")
    return pointers if is_forced else {f"{name}/.git" for name in touched} & pointers


def removed(call: Call, touched: set[str], pointers: set[str]) -> set[str]:
    words = Words(call.arguments)
    if call.subcommand == "submodule" and words.operands[:1] == ["deinit"]:
        paths = [*words.operands[1:], *(words.paths or [])]
        touched = call.names("ls-files", "--full-name", "--", *paths)
    elif call.recurses and (commit := destination(call)):
        touched = {name for name in touched if f"{name}/.git" in pointers}
        touched -= call.names("ls-tree", "--full-tree", "--name-only", commit, "--", *touched)
    elif call.subcommand not in ("rm", "mv"):
        return set()
    return {f"{name}/.git" for name in touched} & pointers


def update_in_place(call: Call, pointers: set[str], shim: str) -> int | None:
    """Does a plain `git submodule update` for macOS, where git's own fails on each one's config.

    Returns the status, or None if `call` is still to be run, for the submodules that are left.
    """
    words = Words(call.arguments, "-j --jobs --depth --reference --filter")
    if call.subcommand != "submodule" or words.operands[:1] != ["update"]:
        return None
    has_strategy = call.ask("config", "--get-regexp", r"^submodule\..*\.update$")
    is_elsewhere = any(each.startswith(("--git-dir", "--work-tree")) for each in call.start)
    if has_strategy or is_elsewhere or words.has("--remote -r --rebase -m --merge"):
        return None
    paths = [*words.operands[1:], *(words.paths or [])]
    listed = call.names("ls-files", "--stage", "--full-name", "--", *(paths or [":/"]))
    rows = sorted(row.split("\t", 1) for row in listed if row.startswith("160000"))
    if not (locked := {name: row.split()[1] for row, name in rows if f"{name}/.git" in pointers}):
        return None
    options = [word for pair in words.options.items() for word in pair if word]
    # A hook has these, and they describe the repository around the submodules.
    outer = {name: os.environ.pop(name) for name in _OF_ONE_REPOSITORY if name in os.environ}
    for name, commit in locked.items():
        start = [*call.start[1:], "-C", f"{call.top}/{name}"]
        inner = Call(call.start[0], start)
        steps = [] if inner.commit(commit) else [["fetch", "-q", "origin", commit]]
        force = ["--force"] if words.has("-f --force") else []
        if force or inner.commit("HEAD") != commit:
            steps.append(["checkout", "-q", "--no-recurse-submodules", *force, commit])
        steps += [["submodule", "update", *options]] if words.has("--recursive") else []
        for step in steps:
            if status := subprocess.call([shim, *start, *step]):
                return status
    os.environ.update(outer)
    rest = [f":(top,literal){name}" for _, name in rows if name not in locked]
    call.arguments = ["update", *options, "--", *rest]
    return None if rest else 0
