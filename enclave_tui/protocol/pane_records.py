"""What each pane runs, for the next panel.

A record outlives its server if the pane was interrupted, or ended while nobody watched it.
"""

import fcntl
import glob
import os
import time
from contextlib import suppress
from typing import Any, NamedTuple

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import read_store, remove_if_present, write_store
from enclave_tui.base.shapes import has_shape
from enclave_tui.protocol import folder, panes

KEEP_SECONDS = 30 * 24 * 3600
_CONVERSATION_SHAPE = {"agent": str, "program": list[str], "arguments": list[str], "id": str}


class PaneRecord(NamedTuple):
    id: str
    command: list[str]
    # These five are the pane's Selection.
    workspace: str
    preset: str | None = None
    config: str | None = None
    assignments: tuple[str, ...] = ()
    ignore_untrusted: bool = False
    # The agents that the launcher let the command start.
    agents: tuple[str, ...] = ()
    started: float = 0
    # Whether `enclave run --detach` started it, so that no panel has it yet.
    detached: bool = False
    # The fields of the run's Conversation, if it has one.
    conversation: dict[str, Any] | None = None
    # The command's status, once it has ended while detached.
    status: int | None = None


def new_record(command: list[str], selection: tuple[Any, ...]) -> PaneRecord:
    return PaneRecord(os.urandom(3).hex(), command, *selection)._replace(started=time.time())


def _folder(workspace: str, pane_id: str) -> str:
    return os.path.join(locations.project_state(workspace), "panes", pane_id)


def create(fields: dict[str, Any]) -> None:
    """Write a record, which stays locked for as long as this process lives."""
    path = _folder(fields["workspace"], fields["id"])
    os.makedirs(os.path.dirname(os.path.dirname(path)), 0o700, exist_ok=True)
    os.makedirs(path, 0o700, exist_ok=True)
    fcntl.flock(os.open(path, os.O_RDONLY), fcntl.LOCK_EX)
    write_store(f"{path}/pane.json", fields)


def note_ending(fields: dict[str, Any], status: int | None) -> None:
    path = f"{_folder(fields['workspace'], fields['id'])}/pane.json"
    write_store(path, fields | {"status": status})


def note_conversation(workspace: str, pane_id: str, fields: dict[str, Any]) -> None:
    with suppress(EnclaveError):
        write_store(f"{_folder(workspace, pane_id)}/conversation.json", fields)


def remove(workspace: str, pane_id: str) -> None:
    """Remove a record, with the socket that its pane server may have left behind."""
    with suppress(EnclaveError, OSError):
        if pid := panes.live_panes().get(pane_id):
            remove_if_present(panes.socket_path(pane_id, pid))
    folder.remove(_folder(workspace, pane_id))


def _conversation(path: str) -> dict[str, Any] | None:
    """Reads a pane's conversation. Without one, its command can still be started afresh."""
    with suppress(EnclaveError):
        return read_store(f"{path}/conversation.json", _CONVERSATION_SHAPE)
    return None


def all_records() -> list[PaneRecord]:
    """Return every record that can be read, the oldest first."""
    records = []
    for path in glob.glob(f"{glob.escape(locations.state_folder())}/projects/*/panes/*"):
        with suppress(EnclaveError, TypeError):
            stored = read_store(f"{path}/pane.json") or {}
            record = PaneRecord(**{k: v for k, v in stored.items() if k in PaneRecord._fields})
            if not has_shape(record._asdict(), PaneRecord.__annotations__) or not record.command:
                continue
            records.append(
                record._replace(
                    assignments=tuple(record.assignments),
                    agents=tuple(record.agents),
                    conversation=_conversation(path),
                )
            )
    return sorted(records, key=lambda record: record.started)


def is_live(record: PaneRecord) -> bool:
    return record.status is None and not folder.is_abandoned(_folder(record.workspace, record.id))


def _left_behind() -> list[PaneRecord]:
    """Return the records of the panes that are over, and forget those of long ago."""
    found = []
    for record in all_records():
        path = _folder(record.workspace, record.id)
        with suppress(OSError):
            if is_live(record):
                continue
            if os.stat(path).st_mtime < time.time() - KEEP_SECONDS:
                folder.remove(path)
            else:
                found.append(record)
    return found


def interrupted() -> list[PaneRecord]:
    """Return the panes that a reboot or a kill has ended."""
    return [r for r in _left_behind() if r.status is None and os.path.isdir(r.workspace)]


def ended() -> list[PaneRecord]:
    """Return the panes whose commands ended while detached, and that no panel has told of."""
    return [record for record in _left_behind() if record.status is not None]
