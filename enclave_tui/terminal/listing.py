"""How a pane is found again: its socket while it runs, and its record after a reboot."""

import os
import socket
from contextlib import suppress
from typing import Any

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import remove_if_present
from enclave_tui.base.sockets import listen_at
from enclave_tui.protocol import pane_records, panes
from enclave_tui.protocol.control_watch import ControlWatch
from enclave_tui.protocol.peers import may_answer


class Listing:
    def __init__(self, pane: dict[str, Any], pid: int) -> None:
        self._id, self._workspace, self._pid = pane["id"], pane["workspace"], pid
        self._pane = pane
        self.listener: socket.socket | None = None
        self._path = ""
        self.watch = ControlWatch()
        # A full disk is no reason to end the command.
        with suppress(EnclaveError, OSError):
            pane_records.create(pane)

    def renew(self) -> bool:
        """Listen, unless we still do, and return whether `watch` will tell when to do so again.

        Logging out removes the control folder, or moves it.
        """
        path = panes.socket_path(self._id, self._pid)
        if path != self._path or not os.path.exists(path):
            self._listen(path)
        return self.watch.start(path)

    def _listen(self, path: str) -> None:
        with suppress(EnclaveError, OSError):
            locations.make_private(os.path.dirname(path))
            self._stop_listening()
            self.listener, self._path = socket.socket(fileno=listen_at(path).detach()), path
            self.listener.setblocking(False)

    def accept(self) -> int | None:
        """Return the next connection, unless a run has started its process."""
        with suppress(EnclaveError, OSError):
            if self.listener:
                with self.listener.accept()[0] as connection:
                    return connection.detach() if may_answer(connection) else None
        return None

    @property
    def began_detached(self) -> bool:
        return bool(self._pane.get("detached"))

    def close_unseen(self, status: int | None) -> None:
        """Leave the status for `enclave ps` and the next panel."""
        try:
            pane_records.note_ending(self._pane, status)
        except (EnclaveError, OSError):
            pane_records.remove(self._workspace, self._id)
        self._stop_listening()

    def close(self, *, keep_record: bool) -> None:
        if not keep_record:
            pane_records.remove(self._workspace, self._id)
        self._stop_listening()

    def _stop_listening(self) -> None:
        if self.listener:
            remove_if_present(self._path)
            self.listener.close()
        self.listener, self._path = None, ""
