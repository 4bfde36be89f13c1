"""Words for checkpoints and undos, which the commands and the panel share."""

from enclave_tui.base.text import visible
from enclave_tui.checkpoints.changes import Change
from enclave_tui.checkpoints.journal import Checkpoint
from enclave_tui.checkpoints.undo_plan import UndoPlan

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


def described(checkpoint: Checkpoint) -> str:
    return f"{_WHEN.get(checkpoint.kind, '')} {checkpoint.label}".strip() or "taken by hand"


def named(change: Change) -> str:
    return visible(change.path) + ("/" if change.is_folder else "")


def named_with_events(change: Change) -> str:
    events = "; ".join(event.text for event in change.git)
    return named(change) + (f"  ({events})" if events else "")


def cautions(plan: UndoPlan) -> list[str]:
    live = "is still going in this workspace, and may change these files again"
    killed = "has no last checkpoint, so changes of yours since then may be listed too"
    lines = [f"Run {run} {live}." for run in plan.live_runs]
    return lines + [f"Run {run} {killed}." for run in plan.unfinished_runs]
