"""Tells the user's own hooks and settings from those that a sandbox may have planted.

Whatever was in place while no run was going has passed the quarantine, or never needed to.
"""

import os
from functools import cached_property
from stat import S_ISLNK

from enclave_tui.checkpoints.compare import Difference, differences
from enclave_tui.checkpoints.journal import OPENING, Checkpoint
from enclave_tui.checkpoints.objects import Objects
from enclave_tui.checkpoints.retention import live_runs
from enclave_tui.checkpoints.trees import Entry, Trees
from enclave_tui.quarantine.entries import LINK, Content
from enclave_tui.quarantine.rules import ways_to


def content_of(objects: Objects, entry: Entry) -> Content:
    """Returns a checkpoint's file or link in the quarantine's terms."""
    return Content(objects.read(entry.ref), LINK if S_ISLNK(entry.mode) else entry.mode & 0o777)


def taken_outside_runs(listed: list[Checkpoint], target: Checkpoint) -> Checkpoint | None:
    """Returns the latest checkpoint, up to the target, that was taken while no run was going."""
    live, first, last = live_runs(listed), dict[str, int](), dict[str, int]()
    for at, each in enumerate(listed):
        if each.kind not in ("manual", "undo", "undone"):
            first.setdefault(each.run, at if each.kind in OPENING else -1)
            last[each.run] = at
    for run, at in last.items():
        if listed[at].kind != "exit":
            # What a killed run has left is set aside by the time that the next one starts.
            starts = (n for n in range(at + 1, len(listed)) if listed[n].kind == "start")
            last[run] = len(listed) if run in live else next(starts, len(listed))
    for at in range(listed.index(target), -1, -1):
        may_be = listed[at].kind in (*OPENING, "manual")
        if may_be and not any(first[run] < at < last[run] for run in first):
            return listed[at]
    return None


class OwnFiles:
    """The files of such a checkpoint, beside an undo that takes `steps` from the tree `now`."""

    def __init__(
        self, workspace: str, trees: Trees, own: str, now: str, steps: list[Difference]
    ) -> None:
        self._workspace, self._trees = workspace, trees
        self._own, self._now, self._steps = own, now, steps

    def entry(self, path: str) -> Entry | None:
        return self._trees.find(self._own, path) if self._own else None

    def leads_elsewhere(self, text: str) -> bool:
        """Tells whether a link's or a setting's path may lead to a file that is not the user's.

        Only its end is compared, since where it starts depends on the kind of repository.
        """
        names = os.path.normpath(os.path.expanduser(text)).split("/")
        tail = "/".join(name for name in names if name not in ("", ".", ".."))
        ways = tuple(f"/{way}" for way in ways_to(tail))
        return any(
            not tail or f"/{tail}/" in other or other.endswith(ways) for other in self._others
        )

    @cached_property
    def _others(self) -> list[str]:
        """Lists the files that will differ from the user's once the undo is done."""
        after = {each.path: each.new for each in differences(self._trees, self._own, self._now)}
        after |= {step.path: step.old for step in self._steps}
        return [
            os.path.normpath(os.path.join(self._workspace, path))
            for path, entry in after.items()
            if entry and not entry.is_tree and entry != self.entry(path)
        ]
