"""Words for checkpoints and undos, which the commands and the panel share."""

import re
from collections.abc import Callable
from stat import S_ISDIR

from enclave_tui.base.text import visible
from enclave_tui.checkpoints.changes import Change
from enclave_tui.checkpoints.git_words import REF_KINDS
from enclave_tui.checkpoints.journal import Checkpoint
from enclave_tui.checkpoints.undo.plan import Left, UndoPlan, is_locked

# What an undo does about each kind of change.
VERBS = {"added": "remove", "deleted": "restore", "modified": "revert"}
_WHEN = {
    "start": "before the run of",
    "restart": "before the restart of",
    "command": "before",
    "host": "before the host command",
    "settled": "after some changes",
    "exit": "at the end of the run",
    "undo": "before the",
    "undone": "after the undo",
}
# Only a git folder is covered outside the workspace, as a worktree's is.
_OUTSIDE = re.compile(r"\.\./(?:[^/]+/)*?[^/]*\.git(?:/(.+))?")


def described(checkpoint: Checkpoint) -> str:
    return f"{_WHEN.get(checkpoint.kind, '')} {checkpoint.label}".strip() or "taken by hand"


def in_words(path: str) -> str:
    """Return the path, or words for one in a git folder outside the workspace."""
    if not (found := _OUTSIDE.fullmatch(path)):
        return path
    for prefix, kind in REF_KINDS.items():
        if (found[1] or "").startswith(prefix):
            return kind + found[1].removeprefix(prefix)
    return f"{found[1]} in the shared git folder" if found[1] else "the shared git folder"


def left_name(left: Left, name: Callable[[str], str] = in_words) -> str:
    """Names what an undo leaves. A git folder stands for those of its files that stay."""
    is_git_folder = left.git and left.path == left.git
    return f"part of {name(left.path)}" if is_git_folder else name(left.path or ".")


def named(change: Change) -> str:
    name = in_words(change.path)
    return visible(name) + ("/" if change.is_folder and name == change.path else "")


def named_with_events(change: Change) -> str:
    events = "; ".join(event.text for event in change.git)
    return named(change) + (f"  ({events})" if events else "")


def cautions(plan: UndoPlan) -> list[str]:
    live = "is still going in this workspace, and may change these files again"
    killed = "has no last checkpoint, so changes of yours since then may be listed too"
    lines = [f"Run {run} {live}." for run in plan.live_runs]
    lines += [f"Run {run} {killed}." for run in plan.unfinished_runs]
    if any(is_locked(step) and step.new and S_ISDIR(step.new.mode) for step in plan.steps):
        lines.append("A folder is unreadable now. What has changed inside it goes back too.")
    lines += [
        f"No checkpoint holds what {visible(path)} is now, so that can't be brought back."
        for path in plan.final_paths
    ]
    if plan.steps and any(each.is_shared_index for each in plan.left):
        lines.append("What the run has staged or committed stays staged. `git reset` unstages it.")
    return lines
