"""Points git at the run's copies of its config and hooks on macOS, which has no mounts.

Git reads the host's config, and on top of it the settings that still wait for a card. A command
that writes settings gets a git folder of links for the moment, in which only the config differs.
"""

import os
import stat
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress

from enclave_tui.base.files import remove_if_present, write_atomically
from enclave_tui.base.text import quoted
from enclave_tui.git_shim.call import Call, Words
from enclave_tui.policy.git_config import git_text
from enclave_tui.quarantine.git_edits import as_config, edits_between
from enclave_tui.quarantine.git_settings import is_harmless
from enclave_tui.quarantine.stand_ins import WAKE, hook_files

_PATIENCE_SECONDS = 5
_EDITING = "--add --unset --unset-all --replace-all --rename-section --remove-section -e --edit"
_READING = "--get --get-all --get-regexp --get-urlmatch --get-color --get-colorbool -l --list"
_TRACKING = "-b -B -c -C --create --force-create -t --track"
# Our options are the last, from gc.auto on.
_WRAPPER = """#!/bin/sh
unset {names}
GIT_CONFIG_PARAMETERS=${{GIT_CONFIG_PARAMETERS%\\'gc.auto*}}
exec {hook} "$@"
"""


def run_with_copies(call: Call, copies: dict[str, str]) -> int | None:
    """Returns git's status, or None if it is still to be run as usual."""
    common = os.path.realpath(call.git_path("--git-common-dir") or "/")
    if f"{common}/config" not in copies:
        return None
    own = os.path.realpath(call.git_path("--git-dir"))
    configs = {p: copies[p] for p in (f"{common}/config", f"{own}/config.worktree") if p in copies}
    hooks = copies.get(f"{common}/hooks", "")
    if hooks and _answers_pre_commit(call, hooks):
        return 0
    if not _writes_settings(call):
        _include_the_rest(call, common, configs[f"{common}/config"], hooks)
        return None
    before = {real: git_text(copy) for real, copy in configs.items()}
    if call.subcommand == "submodule" and "update" in call.arguments:
        # A clone must not learn the path of the folder of links.
        words = Words(call.arguments, "-j --jobs --depth --reference --filter")
        paths = [*words.operands[1:], *(words.paths or [])]
        first = Call(call.start[0], [*call.start[1:], "submodule", "init", "--", *paths])
        status = _run_linked(first, common, own, configs) or None
    else:
        if call.subcommand != "config":
            _include_the_rest(call, common, configs[f"{common}/config"], hooks)
        status = _run_linked(call, common, own, configs)
    for real, copy in configs.items():
        _wait_for_the_host(real, copy, before[real])
    return status


def _writes_settings(call: Call) -> bool:
    words = Words(call.arguments, "-f --file --blob -t --type --default --comment")
    action = [*words.operands, ""][0]
    match call.subcommand:
        case "config":
            if words.has("--global --system -f --file --blob") or words.has(_READING):
                return False
            is_verb = action in ("set", "unset", "edit", "rename-section", "remove-section")
            return is_verb or words.has(_EDITING) or (len(words.operands) > 1 and "." in action)
        case "remote":
            return action in ("add", "remove", "rm", "rename", "set-url", "set-branches")
        case "submodule":
            return action in ("add", "init", "deinit", "sync", "set-url") or words.has("--init")
        case "push" | "fetch":
            return words.has("--set-upstream --filter") or (
                call.subcommand == "push"
                and (words.has("-u") or bool(call.ask("config", "--get", "push.autosetupremote")))
            )
        case "switch" | "checkout":
            is_guessed = bool(action) and not words.paths and not call.commit(action)
            return is_guessed or words.has(_TRACKING)
        case "branch":
            return bool(action) or words.has(
                "--unset-upstream --set-upstream-to --edit-description"
            )
    return call.subcommand == "sparse-checkout"


def _run_linked(call: Call, common: str, own: str, configs: dict[str, str]) -> int:
    with tempfile.TemporaryDirectory(prefix=".git-") as scratch:
        # Git keeps branches, HEAD and the index in the real folder whatever this one holds.
        linked = _link(common, f"{scratch}/common", configs)
        folders, variables = {common: linked}, {"GIT_COMMON_DIR": linked}
        head = git_text(f"{common}/HEAD")
        # Git would take the linked HEAD for that of another work tree.
        is_listed = call.subcommand == "branch" or own != common
        write_atomically(
            f"{linked}/HEAD", os.fsencode(f"{head if is_listed else 'ref: refs/none'}\n")
        )
        if call.subcommand in ("config", "sparse-checkout"):
            # These also write the work tree's own config, and move no branch.
            folders[own] = linked if own == common else _link(own, f"{scratch}/own", configs)
            write_atomically(f"{folders[own]}/HEAD", os.fsencode(git_text(f"{own}/HEAD") + "\n"))
            variables |= {
                "GIT_DIR": folders[own],
                **({"GIT_WORK_TREE": call.top} if call.top else {}),
            }
        # Upkeep in the background would outlive the links.
        call.start += ["-c", "gc.auto=0", "-c", "maintenance.auto=false"]
        if call.subcommand != "config":
            call.start += _including(common, _wrap_hooks(call, scratch, variables))
        was_shallow = os.path.lexists(f"{linked}/shallow")
        status = call.run(variables)
        if was_shallow and not os.path.lexists(f"{linked}/shallow"):
            remove_if_present(f"{common}/shallow")
        if call.subcommand == "branch" and (renamed := git_text(f"{linked}/HEAD")) != head:
            write_atomically(f"{common}/HEAD", os.fsencode(f"{renamed}\n"))
        for real, folder in folders.items():
            _keep_new_entries(folder, real)
    return status


def _wrap_hooks(call: Call, scratch: str, variables: Iterable[str]) -> str:
    """Returns a config with hooks that drop our variables, or their git would use the links too."""
    real, wrappers = call.git_path("--git-path", "hooks"), f"{scratch}/hooks"
    os.mkdir(wrappers)
    for name in os.listdir(real) if os.path.isdir(real) else ():
        if (
            "." not in name
            and os.path.isfile(hook := f"{real}/{name}")
            and os.access(hook, os.X_OK)
        ):
            text = _WRAPPER.format(names=" ".join(variables), hook=quoted(hook))
            write_atomically(f"{wrappers}/{name}", os.fsencode(text), 0o700, durable=False)
    config = f'[core]\n\thooksPath = "{wrappers}"\n'
    write_atomically(f"{scratch}/hooks.config", os.fsencode(config), durable=False)
    return f"{scratch}/hooks.config"


def _including(common: str, file: str) -> list[str]:
    """Returns the options that add a config, for this repository alone."""
    place = "".join(f"\\{c}" if c in "*?[\\" else c for c in common)
    patterns = (place, f"{place}/worktrees/*")
    return [word for each in patterns for word in ("-c", f"includeIf.gitdir:{each}.path={file}")]


def _link(real: str, folder: str, configs: dict[str, str]) -> str:
    os.mkdir(folder)
    for name in os.listdir(real):
        if name not in ("HEAD", "commondir") and not name.endswith(".lock"):
            os.symlink(configs.get(f"{real}/{name}", f"{real}/{name}"), f"{folder}/{name}")
    return folder


def _keep_new_entries(folder: str, real: str) -> None:
    import shutil

    for entry in list(os.scandir(folder)):
        if not entry.is_symlink() and not os.path.lexists(f"{real}/{entry.name}"):
            shutil.move(entry.path, f"{real}/{entry.name}")


def _wait_for_the_host(real: str, copy: str, before: str) -> None:
    """Returns once the host's config has the harmless edits, since the next git reads that."""
    ours, deadline = edits_between(before, git_text(copy)), time.monotonic() + _PATIENCE_SECONDS
    keys = {each.key for each in (*ours.removed, *ours.added)}
    while keys:
        missing = edits_between(git_text(real), git_text(copy))
        if not any(s.key in keys and is_harmless(*s[:2]) for side in missing for s in side):
            return
        if time.monotonic() > deadline:
            print(f"enclave: the new settings have not reached {real} yet.", file=sys.stderr)
            return
        with suppress(OSError):
            wake = os.open(f"{os.path.dirname(copy)}/{WAKE}", os.O_WRONLY | os.O_NONBLOCK)
            with open(wake, "wb", buffering=0) as pipe:
                pipe.write(b".")
        time.sleep(0.02)


def _include_the_rest(call: Call, common: str, copy: str, hooks: str) -> None:
    """Adds the settings and the hooks that the host doesn't have, for this repository alone."""
    added = edits_between(git_text(f"{common}/config"), git_text(copy)).added
    text = as_config(each for each in added if each.key and not is_harmless(*each[:2]))
    if hooks and call.subcommand != "config":
        installs = call.subcommand in ("lfs", "rev-parse")
        is_wanted = installs or _hooks_in(hooks) != _hooks_in(f"{common}/hooks")
        if is_wanted and not call.ask("config", "--get", "core.hookspath"):
            text = f"[core]\n\thooksPath = {hooks}\n{text}"
    if text:
        file = f"{copy}.{'with-hooks' if hooks and hooks in text else 'held'}"
        write_atomically(file, os.fsencode(text))
        # The command's own options come later, and so win.
        call.start[1:1] = _including(common, file)


def _hooks_in(folder: str) -> dict[str, str]:
    return {name: git_text(f"{folder}/{name}") for name, _ in hook_files(folder)}


def _answers_pre_commit(call: Call, hooks: str) -> bool:
    """Leads `pre-commit install` to the copy. It asks two things in a row, through pipes."""
    folder, words = f"{tempfile.gettempdir()}/.enclave-hooks", call.argv[1:]
    note = f"{folder}/{os.getppid()}"
    has_just_asked = (
        os.path.exists(note) and time.time() - os.stat(note).st_mtime < _PATIENCE_SECONDS
    )
    remove_if_present(note)
    outputs = os.fstat(1), os.fstat(2)
    if not all(stat.S_ISFIFO(each.st_mode) for each in outputs) or os.path.samestat(*outputs):
        return False
    if words == ["config", "core.hooksPath"]:
        write_atomically(note, b"")
    elif words == ["rev-parse", "--git-common-dir"] and has_just_asked:
        os.symlink(hooks, f"{(answer := tempfile.mkdtemp(dir=folder))}/hooks")
        print(answer)
        return True
    return False
