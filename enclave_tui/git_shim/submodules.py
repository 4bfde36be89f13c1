"""Deals with git commands that write or remove a submodule's protected `.git` file or config."""

import os
import subprocess
from collections.abc import Iterator
from itertools import chain

from enclave_tui.git_shim.call import Call, Words
from enclave_tui.git_shim.touched import destination

_STRATEGIES = {"checkout": "--checkout", "rebase": "-r --rebase", "merge": "-m --merge"}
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


def reconfigured(call: Call, pointers: set[str]) -> set[str]:
    """Returns the configs of the submodules that get a new URL."""
    words = Words(call.arguments)
    action, *paths = [*words.operands, *(words.paths or [])] or [""]
    if call.subcommand != "submodule" or action not in ("sync", "set-url"):
        return set()
    paths = paths[:1] if action == "set-url" else paths or [":/"]
    names = (
        n for n in call.names("ls-files", "--full-name", "--", *paths) if f"{n}/.git" in pointers
    )
    inner = (Call(call.start[0], ["-C", f"{call.top}/{name}"]) for name in names)
    return {os.path.relpath(each.git_path("--git-path", "config"), call.top) for each in inner}


def update_in_place(call: Call, pointers: set[str], shim: str) -> int | None:
    """Does `git submodule update` for macOS, where git's own fails on each one's config.

    Returns the status, or None if `call` is still to be run, for the submodules that are left.
    """
    words = Words(call.arguments, "-j --jobs --depth --reference --filter")
    is_elsewhere = any(each.startswith(("--git-dir", "--work-tree")) for each in call.start)
    if call.subcommand != "submodule" or words.operands[:1] != ["update"] or is_elsewhere:
        return None
    paths = [*words.operands[1:], *(words.paths or [])] or [":/"]
    listed = call.names("ls-files", "--stage", "--full-name", "--error-unmatch", "--", *paths)
    rows = sorted(row.split("\t", 1) for row in listed if row.startswith("160000"))
    if not (locked := {name: row.split()[1] for row, name in rows if f"{name}/.git" in pointers}):
        return None
    options = [word for pair in words.options.items() for word in pair if word]
    settings = _settings(call)
    if any(settings.get(path, {}).get("update", "").startswith("!") for path in locked):
        return None
    for each in settings.values():
        if each.get("branch") == ".":
            each["branch"] = call.ask("branch", "--show-current")
    # A hook has these, and they describe the repository around the submodules.
    outer = {name: os.environ.pop(name) for name in _OF_ONE_REPOSITORY if name in os.environ}
    for path, commit in locked.items():
        inner = Call(call.start[0], [*call.start[1:], "-C", f"{call.top}/{path}"])
        steps = _update_steps(inner, words, commit, settings.get(path, {}))
        again = [["submodule", "update", *options]] if words.has("--recursive") else []
        for step in chain(steps, again):
            if status := subprocess.call([shim, *inner.start[1:], *step]):
                return status
    os.environ.update(outer)
    rest = [f":(top,literal){name}" for _, name in rows if name not in locked]
    call.arguments = ["update", *options, "--", *rest]
    return None if rest else 0


def _settings(call: Call) -> dict[str, dict[str, str]]:
    """Returns each submodule's settings, by its path. The config outranks .gitmodules."""
    named: dict[str, dict[str, str]] = {}
    for source in (["-f", f"{call.top}/.gitmodules"], []):
        for entry in call.names("config", *source, "--get-regexp", r"^submodule\..*\."):
            key, _, value = entry.partition("\n")
            name, _, setting = key.rpartition(".")
            named.setdefault(name, {})[setting] = value
    return {each.get("path", ""): each for each in named.values()}


def _update_steps(
    inner: Call, words: Words, commit: str, settings: dict[str, str]
) -> Iterator[list[str]]:
    """Yields git's commands for one submodule. Each runs before the next is worked out."""
    chosen = (name for name, flags in _STRATEGIES.items() if words.has(flags))
    strategy = next(chosen, settings.get("update", "checkout"))
    if strategy == "none" or (settings.get("active") == "false" and not words.has("--init")):
        return
    remote = (
        inner.ask("config", f"branch.{inner.ask('branch', '--show-current')}.remote") or "origin"
    )
    if words.has("--remote"):
        commit = f"refs/remotes/{remote}/{settings.get('branch', 'HEAD')}"
        if not words.has("-N --no-fetch"):
            yield ["fetch", "-q", remote]
    elif not (inner.commit(commit) or words.has("-N --no-fetch")):
        yield ["fetch", "-q", remote, commit]
    force = ["--force"] if words.has("-f --force") else []
    if not force and inner.commit("HEAD") == inner.commit(commit):
        return
    if strategy in ("rebase", "merge"):
        yield [strategy, "-q", commit]
    else:
        yield ["checkout", "-q", "--no-recurse-submodules", "--detach", *force, commit]
