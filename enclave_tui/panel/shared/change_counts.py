"""Keeps the header's count of each workspace's changes, as its latest run reports them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from textual.dom import DOMNode
from textual.signal import Signal

from enclave_tui.protocol.directory import RunInfo


class Count(NamedTuple):
    # The ID of the checkpoint from which it counts.
    first: str
    total: int


class ChangeCounts:
    def __init__(self, owner: DOMNode) -> None:
        self.counts: dict[str, Count] = {}
        # The workspace of each live run that takes checkpoints.
        self.recording: dict[str, str] = {}
        # By workspace and run: the warnings that the user has not looked at yet.
        self.unseen: dict[tuple[str, str], Sequence[str]] = {}
        self._seen: set[tuple[str, str]] = set()
        # It tells whether there is a new warning.
        self.changed: Signal[bool] = Signal(owner, "changes")

    def update(self, run: RunInfo, state: Mapping[str, Any]) -> None:
        self.recording[run.id] = run.workspace
        key, known = (run.workspace, run.id), self.counts.get(run.workspace)
        has_newer_run = known and int(known.first) > int(state["first"]) and known.total
        if not has_newer_run:
            total = state["added"] + state["modified"] + state["deleted"]
            self.counts[run.workspace] = Count(state["first"], total)
        had_warned = self.unseen.pop(key, None)
        if warnings := [each for each in state["warnings"] if (run.id, each) not in self._seen]:
            self.unseen[key] = warnings
        self.changed.publish(bool(warnings) and not had_warned)

    def recount(self, workspace: str, count: Count) -> None:
        """Take a count from the Changes tab, which also sees an undo after the run has ended."""
        if self.counts.get(workspace) != count:
            self.counts[workspace] = count
            self.changed.publish(False)

    def take_unseen(self) -> list[tuple[str, str]]:
        """Return each warning with its workspace, and count them all as seen."""
        unseen, self.unseen = self.unseen, {}
        self._seen.update((run, each) for (_, run), texts in unseen.items() for each in texts)
        if unseen:
            self.changed.publish(False)
        return [(place, each) for (place, _), texts in unseen.items() for each in texts]
