"""Reads what the tab shows. Every call blocks, so the tab makes them in a thread, one at a time."""

from collections.abc import Sequence
from typing import NamedTuple

from enclave_tui.checkpoints.changes import Change, Summary
from enclave_tui.checkpoints.file_diff import MAX_LINES
from enclave_tui.checkpoints.history import History, LeftOut
from enclave_tui.checkpoints.journal import Checkpoint
from enclave_tui.checkpoints.store import Limits
from enclave_tui.panel.changes.diff_view import Row, rows_of


class Listing(NamedTuple):
    # The newest first.
    checkpoints: Sequence[Checkpoint] = ()
    base: Checkpoint | None = None
    # Whether the base is the start of the latest run.
    is_default: bool = True
    changes: Sequence[Change] = ()
    summary: Summary = Summary()
    left_out: Sequence[LeftOut] = ()


class Diff(NamedTuple):
    rows: list[Row]
    added: int
    removed: int
    notes: tuple[str, ...]


class Reader:
    def __init__(self, workspace: str, limits: Limits) -> None:
        self.workspace, self.limits = workspace, limits
        self._history = History(workspace, limits)

    def listing(self, chosen: str, *, is_live: bool) -> Listing:
        """Compare the chosen checkpoint, or the latest run's first, with the present."""
        history = self._history
        if not (listed := history.checkpoints()[::-1]):
            return Listing()
        default = next((each for each in listed if each.kind == "start"), listed[0])
        base = next((each for each in listed if each.id == chosen), default)
        # A live run saves each change as it settles, which spares us a scan of the whole tree.
        now = listed[0].root if is_live else history.now(base)
        changes = sorted(history.changes(base.root, now), key=lambda change: not change.git)
        summary = history.summary(base.root, changes)
        return Listing(listed, base, base is default, changes, summary, history.left_out(base))

    def diff(self, change: Change, max_lines: int = MAX_LINES) -> Diff:
        lines, added, removed, notes = self._history.diff(change, max_lines)
        return Diff(rows_of(lines), added, removed, notes)
