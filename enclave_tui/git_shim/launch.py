"""Writes the `git` for a run's PATH, if git could fail halfway there."""

import os
import sys
from contextlib import suppress

from enclave_tui.base import checked
from enclave_tui.base.fast_imports import Any, NamedTuple
from enclave_tui.base.paths import is_within, programs_named
from enclave_tui.base.text import quoted
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.projects import GIT
from enclave_tui.policy.rules import Access
from enclave_tui.quarantine.references import work_tree_of
from enclave_tui.quarantine.stand_ins import submodule_pointers
from enclave_tui.sandbox.prepare import IMPORT_US

_CHECKED = (
    "switch|checkout|restore|reset|stash|merge|rebase|cherry-pick|revert|apply|am|rm|mv|submodule"
)
_READING = (
    "status|diff|log|show|ls-files|ls-tree|cat-file|grep|blame|for-each-ref|rev-list|version"
    "|merge-base|show-ref|check-ignore|check-attr|describe|diff-files|diff-tree"
)
# Git puts its own folder first on the PATH of hooks, aliases and its own steps. So it is given a
# folder of links to that one, in which `git` is this script.
_SCRIPT = """#!/bin/sh
{prelude}_name= _skip=
for _word; do
  case $_skip$_word in
    -C|-c|--git-dir|--work-tree|--namespace|--config-env) _skip=value ;;
    -*) ;;
    *) [ -n "$_skip" ] || {{ _name=$_word; break; }}; _skip= ;;
  esac
done
export _ENCLAVE_GIT="$_ENCLAVE_GIT $_name"
case $_name in
  ''|{reading}) exec {git} "$@" ;;
  init) exec {check} "$@" ;;
  worktree) case " $* " in *" list "*) exec {git} "$@" ;; esac; exec {check} "$@" ;;
  branch) case " $* " in *" -m "*|*" -M "*|*" --move "*) exec {check} "$@" ;; esac ;;
esac
{unlocked}case $_name in
  diff-index) [ -z "$PRE_COMMIT" ] || exec {check} "$@"; exec {git} "$@" ;;
  rev-parse) case $* in {locating}) exec {check} "$@" ;; esac; exec {git} "$@" ;;
  {checked}) exec {check} "$@" ;;
esac
[ -e {core}/.ready ] || exec {check} "$@"
export GIT_EXEC_PATH={core}
exec {git} "$@"
"""
# The user's own wrapper looks for the next git on PATH, which must not be this script again.
_LEAVE_PATH = """for _own in {folders}; do
  while case $PATH in *"$_own":*) ;; *) false ;; esac; do
    PATH=${{PATH%%"$_own":*}}${{PATH#*"$_own":}}
  done
done
"""


class Setup(NamedTuple):
    # The real git, and the folder of links that stands for its own.
    git: str
    core: str
    # For macOS: the read and write rules, and each config or hooks folder → the run's copy.
    rules: list[list[tuple[Any, ...]]]
    copies: dict[str, str]
    # Whether HUSKY=0 is ours, and must not reach the hooks.
    pauses_husky: bool
    # The protected `.git` files of submodules.
    pointers: list[str]


def git_shim_folder(run_folder: str) -> str:
    """Returns the folder of our `git`. Programs in a run's `bin` are not reviewed themselves."""
    return f"{run_folder}/bin/git-shim"


def write_shim(policy: Policy, copies: dict[str, str], search_path: str) -> dict[str, str]:
    """Returns the variables that put it to use, if the run needs one."""
    # Without mounts, the shim must also lead git to the copies, and know what is read-only.
    lacks_mounts = not policy.has_mounts
    pointers = submodule_pointers(policy)
    checks_all = bool((lacks_mounts and copies) or pointers or _has_locked_files(policy))
    if not (checks_all or _has_worktrees(policy)):
        return {}
    found = programs_named("git", policy.environment["PATH"])
    git = next((p for p in found if policy.reads.deciding(os.path.realpath(p)).allow), "")
    if not git:
        return {}
    folder, core = git_shim_folder(policy.run_folder), f"{policy.run_folder}/tmp/.git-core"
    os.makedirs(folder)
    enforced = (policy.reads, policy.writes) if lacks_mounts else ()
    rules: list[list[tuple[Any, ...]]] = [[tuple(rule) for rule in each] for each in enforced]
    # Without mounts, husky can't write its hooks again, and that would fail each `npm install`.
    has_husky = any(path.endswith("/_") for path in copies)
    pauses_husky = lacks_mounts and has_husky and "HUSKY" not in policy.environment
    # A first line can't hold a path with a space.
    os.symlink(sys.executable, f"{folder}/.python")
    check = f"{IMPORT_US}; from enclave_tui.git_shim.main import main; sys.exit(main({folder!a}))"
    # LFS and pre-commit drop git's variables, and git fails on a config that Seatbelt hides.
    own = policy.environment.get("GIT_CONFIG_GLOBAL") if lacks_mounts else None
    prelude = f'[ "$GIT_CONFIG_GLOBAL" ] || export GIT_CONFIG_GLOBAL={quoted(own)}\n' if own else ""
    with suppress(OSError), open(git, "rb") as program:
        if program.read(2) == b"#!":
            prelude += _LEAVE_PATH.format(folders=f"{quoted(folder)} {quoted(core)}")
    script = _SCRIPT.format(
        prelude=prelude,
        git=quoted(git),
        check=quoted(f"{folder}/.check"),
        core=quoted(core),
        reading=_READING,
        unlocked="" if checks_all else f'exec {quoted(git)} "$@"\n',
        locating="*hooks*|*--git-common-dir" if lacks_mounts else "''",
        checked="*" if lacks_mounts else _CHECKED,
    )
    for name, content in {
        ".setup": checked.pack(
            tuple(Setup(git, core, rules, copies if lacks_mounts else {}, pauses_husky, pointers))
        ),
        ".check": os.fsencode(f"#!{folder}/.python -IS\n{check}\n"),
        "git": os.fsencode(script),
    }.items():
        with open(os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT, 0o700), "wb") as file:
            file.write(content)
    return {"PATH": f"{folder}:{search_path}"} | ({"HUSKY": "0"} if pauses_husky else {})


def _has_worktrees(policy: Policy) -> bool:
    return any(r.source == GIT and r.path.endswith("/gitdir") for r in policy.writes)


def _has_locked_files(policy: Policy) -> bool:
    """Returns whether a work tree that git can commit in holds something that it can't write."""
    top = work_tree_of(policy.workspace)
    if top and top != policy.workspace and policy.access(top) is Access.READ:
        return True
    denied = (r.path for r in (*policy.reads, *policy.writes) if not r.allow and not r.pattern)
    return any(
        "/.git/" not in f"{path}/"
        and (is_within(path, policy.workspace) or policy.could_create(path))
        and os.path.lexists(path)
        and work_tree_of(path)
        for path in denied
    )
