"""Reads what the tab shows. Every call blocks, so the tab makes them in a thread, one at a time."""

from collections.abc import Sequence
from typing import NamedTuple

from enclave_tui.base.text import counted, visible
from enclave_tui.checkpoints.changes import Change, Summary, summarise
from enclave_tui.checkpoints.file_diff import MAX_LINES, file_diff
from enclave_tui.checkpoints.history import History, LeftOut
from enclave_tui.checkpoints.journal import Checkpoint
from enclave_tui.checkpoints.store import Limits
from enclave_tui.integrations.worktrees.comparing import Comparison
from enclave_tui.integrations.worktrees.worktree import worktree_at
from enclave_tui.panel.changes.diff_view import Row, rows_of

# The ID of the row that stands for a worktree's base, among its checkpoints.
BASE = "base"
# In place of an ID, it chooses the checkpoint before the loss that the header warns of.
LOSS = "loss"


class Listing(NamedTuple):
    # The newest first.
    checkpoints: Sequence[Checkpoint] = ()
    base: Checkpoint | None = None
    # Whether the base is the start of the latest run.
    is_default: bool = True
    changes: Sequence[Change] = ()
    summary: Summary = Summary()
    left_out: Sequence[LeftOut] = ()
    # When a worktree is compared with its base: how it stands, in words.
    standing: str = ""


class Diff(NamedTuple):
    rows: list[Row]
    added: int
    removed: int
    notes: tuple[str, ...]


class Reader:
    def __init__(self, workspace: str, limits: Limits) -> None:
        self.workspace, self.limits = workspace, limits
        self._history = History(workspace, limits)
        self._comparison: Comparison | None = None

    def listing(self, chosen: str, *, is_live: bool) -> Listing:
        """Compare the chosen checkpoint, or the latest run's first, with the present."""
        history, worktree = self._history, worktree_at(self.workspace)
        listed = history.checkpoints()[::-1]
        start = next((each for each in listed if each.kind == "start"), None)
        if chosen == LOSS and start:
            chosen = history.before_loss(start).id
        rows = [Checkpoint(BASE, 0, BASE, "", "", visible(worktree.base))] if worktree else []
        rows += listed
        self._comparison = None
        if worktree and all(each.id != chosen for each in listed):
            return self._against_base(Comparison(worktree), rows)
        if not listed:
            return Listing()
        default = start or listed[0]
        base = next((each for each in listed if each.id == chosen), default)
        # A live run saves each change as it settles, which spares us a scan of the whole tree.
        now = listed[0].root if is_live else history.now(base)
        changes = sorted(history.changes(base.root, now), key=lambda change: not change.git)
        summary = history.summary(base.root, changes)
        return Listing(rows, base, base is default, changes, summary, history.left_out(base))

    def _against_base(self, found: Comparison, rows: list[Checkpoint]) -> Listing:
        self._comparison, changes = found, found.changes()
        summary = summarise(changes, 0)._replace(warnings=())
        ahead = f"{counted(found.commits, 'commit')} ahead of {visible(found.base or 'its base')}"
        uncommitted = counted(len(found.uncommitted), "file")
        standing = f"This worktree is {ahead}, with {uncommitted} uncommitted."
        if not (found.commits or found.uncommitted):
            standing = "This worktree has nothing to merge."
        return Listing(rows, rows[0], False, changes, summary, standing=standing)

    def diff(self, change: Change, max_lines: int = MAX_LINES) -> Diff:
        if self._comparison:
            lines, added, removed, notes = file_diff(self._comparison.trees, change, max_lines)
        else:
            lines, added, removed, notes = self._history.diff(change, max_lines)
        return Diff(rows_of(lines), added, removed, notes)
