"""Finds the panes that are running already when a panel opens."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.workspaces import workspace_name
from enclave_tui.panel.shared.wording import run_name
from enclave_tui.protocol import pane_records, panes
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.protocol.pane_records import PaneRecord
from enclave_tui.settings.scopes import Selection

_MAX_ENDINGS = 2


class LivePane(NamedTuple):
    record: PaneRecord
    pid: int


def selection_of(record: PaneRecord) -> Selection:
    return Selection(*(getattr(record, name) for name in Selection._fields))


def live_panes(workspace: str) -> list[LivePane]:
    """List them, the oldest first. One whose record is lost is shown in this workspace."""
    try:
        pids = panes.live_panes()
    except (EnclaveError, OSError):
        return []  # The queue's box says why no run can be reached.
    known = {record.id: record for record in pane_records.all_records()} if pids else {}
    # A pane server that was killed has left its socket behind.
    gone = {record.id for record in pane_records.interrupted()} if pids else set()
    found = (
        LivePane(known.get(pane_id) or PaneRecord(pane_id, [pane_id], workspace), pid)
        for pane_id, pid in pids.items()
        if pane_id not in gone
    )
    return sorted(found, key=lambda pane: pane.record.started)


def take_endings() -> list[str]:
    """Say which panes ended while detached, and forget them."""
    ended = pane_records.ended()
    for record in ended:
        pane_records.remove(record.workspace, record.id)
    # Failures come first, since only a few fit.
    lines = [
        f"{run_name(each.command)} ended with status {each.status} while detached, "
        f"in {workspace_name(each.workspace)}."
        for each in sorted(ended, key=lambda r: (not r.status, -r.started))[:_MAX_ENDINGS]
    ]
    if more := len(ended) - len(lines):
        lines.append(f"So did {more} more. Each workspace's Activity tab has them.")
    return lines


def newly_detached(run: RunInfo) -> LivePane | None:
    """Return the run's pane, if `enclave run --detach` has started it."""
    with suppress(EnclaveError, OSError):
        if panes.live_panes().get(run.first_id) == run.pid:
            found = (each for each in pane_records.all_records() if each.id == run.first_id)
            return next((LivePane(record, run.pid) for record in found if record.detached), None)
    return None


def first_to_show(found: Sequence[LivePane], workspace: str) -> LivePane | None:
    """Choose the latest pane of the workspace, or of one of its worktrees.

    In the home folder, as after logging in, any will do.
    """
    for pane in found[::-1]:
        folder = pane.record.workspace
        # A damaged record must not keep the panel from opening.
        with suppress(EnclaveError):
            if workspace in (locations.home(), folder) or workspace == locations.project_of(folder):
                return pane
    return None
