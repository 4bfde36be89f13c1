"""Keeps a run's control socket in place, with a description that needs no reply from the run."""

import os

from enclave_tui.base import checked, locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.sockets import listen_at
from enclave_tui.protocol import directory


class Presence:
    def __init__(self, info: directory.RunInfo) -> None:
        self._info = info
        self._listen(directory.run_socket(info.id, info.pid))

    def _listen(self, path: str) -> None:
        locations.make_private(os.path.dirname(path))
        with open(directory.description_of(path), "wb") as file:
            file.write(checked.pack(self._info._asdict()))
        self.listener, self._path = listen_at(path), path

    def renew(self) -> bool:
        """Listen anew if the control folder was removed or has moved, as logging out does."""
        old, path = self._path, directory.run_socket(self._info.id, self._info.pid)
        if path == old and os.path.exists(path):
            return False
        try:
            directory.remove_run(old)
            self._listen(path)
        except (EnclaveError, OSError):
            return False  # The next check tries again.
        return True

    def close(self) -> None:
        directory.remove_run(self._path)
