"""Runs the real git, unless it would fail halfway on a file that the sandbox can't write."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from enclave_tui.base import checked
from enclave_tui.base.paths import lineage
from enclave_tui.base.text import command_line, visible
from enclave_tui.git_shim import submodules
from enclave_tui.git_shim.call import Call, Words
from enclave_tui.git_shim.launch import Setup
from enclave_tui.git_shim.touched import differing, touched
from enclave_tui.policy.rules import Rule, Rules

_MAX_NAMED = 5
# Git's own status for a command that it refuses.
_REFUSED = 128


def main(folder: str) -> int:
    if not (stored := checked.load(f"{folder}/.setup")):
        print(f"enclave: {folder}/.setup is damaged. Start the run again.", file=sys.stderr)
        return _REFUSED
    setup = Setup(*stored)
    # Python ignores the first, and would print a traceback for the second.
    for number in (signal.SIGPIPE, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    if setup.pauses_husky:
        os.environ.pop("HUSKY", None)
    call, shim = Call(setup.git, sys.argv[1:]), f"{folder}/git"
    with suppress(OSError):
        _stay_in_front(setup, shim)

    def locked(names: set[str]) -> list[str]:
        is_writable = _writable_test(setup)
        return sorted(
            name for name in names if not is_writable(os.path.normpath(f"{call.top}/{name}"))
        )

    _spare_locked_edits(call, locked)
    call.recurses = bool(setup.pointers) and submodules.recurses(call)
    names = locked(changed := touched(call))
    if setup.pointers:
        top = f"{call.top}/"
        pointers = {each.removeprefix(top) for each in setup.pointers if each.startswith(top)}
        names += locked(submodules.rewritten(call, changed, pointers))
        names += locked(submodules.reconfigured(call, pointers)) if setup.rules else []
        names = sorted({*names, *submodules.removed(call, changed, pointers)})
        status = submodules.update_in_place(call, pointers, shim) if setup.rules else None
        if status is not None:
            return status
    if names:
        print(_refusal(call, names), file=sys.stderr)
        return _REFUSED
    if _initialises_again(call, locked):
        return 0
    if setup.copies:
        from enclave_tui.git_shim.copies import run_with_copies

        if (status := run_with_copies(call, setup.copies)) is not None:
            return status
    return os.execv(setup.git, call.argv)


def _refusal(call: Call, names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    what, again = "it", command_line(["git", *sys.argv[1:]])
    # A step of a hook or of git's own, run by itself, could discard edits that were put away.
    if len(nested := os.environ.get("_ENCLAVE_GIT", "").split()) > 1:
        what, again = f"the whole git {visible(nested[0])}", f"git {visible(nested[0])} …"
    elif os.environ.get("PRE_COMMIT"):
        what, again = "pre-commit", "pre-commit …"
    return (
        f"enclave: git {call.subcommand} changed nothing, because it would have to write "
        f"{visible(', '.join(names[:_MAX_NAMED]))}{more}, which this sandbox can't.\n"
        f"To run {what} on the host, which asks the user: enclave unboxexec -- {again}"
    )


def _initialises_again(call: Call, locked: Callable[[set[str]], list[str]]) -> bool:
    """Answers a plain `git init` in a repository, where git would misjudge its protected config."""
    words = Words(call.arguments, "-b --initial-branch")
    is_plain = words.options.keys() <= {"-q", "--quiet", "-b", "--initial-branch"}
    if call.subcommand != "init" or not is_plain or len(words.operands) > 1 or words.paths:
        return False
    folder = os.path.realpath(os.path.join(call.folder, *words.operands, ".git"))
    if folder != os.path.realpath(call.git_path("--git-dir") or "/"):
        return False
    has_template = os.environ.get("GIT_TEMPLATE_DIR") or call.ask("config", "init.templatedir")
    if has_template or not (os.path.islink(f"{folder}/config") or locked({".git/config"})):
        return False
    if not words.has("-q --quiet"):
        print(f"Reinitialized existing Git repository in {folder}/")
    return True


def _stay_in_front(setup: Setup, shim: str) -> None:
    """Makes the git that git itself and its hooks start come here too."""
    if not os.path.exists(f"{setup.core}/.ready"):
        own = Call(setup.git, []).ask("--exec-path")
        if not os.path.isdir(own):
            return
        os.makedirs(setup.core, exist_ok=True)
        links = {"git": shim} | {n: f"{own}/{n}" for n in os.listdir(own) if n != "git"}
        for name, target in (links | {".ready": own}).items():
            with suppress(FileExistsError):
                os.symlink(target, f"{setup.core}/{name}")
    os.environ["GIT_EXEC_PATH"] = setup.core


def _writable_test(setup: Setup) -> Callable[[str], bool]:
    if setup.rules:
        lists = [Rules(Rule(*rule) for rule in each) for each in setup.rules]
        return lambda path: all(rules.deciding(path).allow for rules in lists)

    def is_on_a_writable_mount(path: str) -> bool:
        # Mounts follow live grants. Git replaces a link, and not what it leads to.
        place = next(p for p in lineage(path) if os.path.exists(p) and not os.path.islink(p))
        return not os.statvfs(place).f_flag & os.ST_RDONLY

    return is_on_a_writable_mount


def _spare_locked_edits(call: Call, locked: Callable[[set[str]], list[str]]) -> None:
    """Leaves locked files out when pre-commit puts unstaged edits away, so that it still works.

    It saves them as a patch, checks everything out, and applies the patch after the hooks. Both
    of the first two steps must leave the same files out, so the first leaves a note for the second.
    """
    if os.environ.get("PRE_COMMIT") != "1":
        return
    note = f"{os.environ.get('TMPDIR', '/tmp')}/.enclave-pre-commit-{os.getppid()}"
    names = []
    if call.subcommand == "diff-index" and "--binary" in call.arguments:
        if call.arguments[-1] == "--" and (names := locked(differing(call))):
            with open(note, "wb") as file:
                file.write(os.fsencode("\0".join(names)))
    elif [call.subcommand, *call.arguments] == ["checkout", "--", "."] and os.path.exists(note):
        with open(note, "rb") as saved:
            names = sorted(
                set(os.fsdecode(saved.read()).split("\0")) & set(locked(differing(call)))
            )
    call.arguments += (f":(top,exclude,literal){name}" for name in names)
