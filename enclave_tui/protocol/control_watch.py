"""Wakes a run or a pane's server when its socket may have left the control folder."""

import fcntl
import os
import sys

from enclave_tui.base.fast_imports import TYPE_CHECKING, signal
from enclave_tui.base.locations import control_folder

if TYPE_CHECKING:
    from enclave_tui.sandbox.folder_watch import FolderWatch

# Whoever is removing the folder gets this long to finish, and what can't be watched is polled so.
CHECK_SECONDS = 2.0
# Linux tells with this signal, which does nothing where it isn't expected.
CHANGED = signal.SIGURG


def folders_above(socket_path: str) -> list[str]:
    """Return the folders that tell when a socket or the control folder is removed."""
    return [folder := os.path.dirname(socket_path), os.path.dirname(folder)]


def is_settled(socket_path: str) -> bool:
    """Tell whether a socket is in the control folder, and only a removal could change that."""
    # A login mounts the runtime folder again, and nothing announces that.
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    if os.path.isabs(runtime) and not os.access(runtime, os.W_OK):
        return False
    return os.path.dirname(socket_path) == control_folder() and os.path.exists(socket_path)


class ControlWatch:
    """After `start`, a change sends `CHANGED` or makes one of `descriptors` readable."""

    def __init__(self) -> None:
        self._opened: list[int] = []
        self._kqueue: FolderWatch | None = None

    @property
    def descriptors(self) -> list[int]:
        return self._kqueue.descriptors if self._kqueue else []

    def start(self, socket_path: str) -> bool:
        """Watch anew. Returns whether the socket is in place, and will stay so until we hear."""
        return self._watch(folders_above(socket_path)) and is_settled(socket_path)

    if sys.platform == "linux":

        def _watch(self, folders: list[str]) -> bool:
            """Use dnotify: a user may have only 128 inotify instances, and our guards need them."""
            signal.signal(CHANGED, lambda *_: None)
            while self._opened:
                os.close(self._opened.pop())
            try:
                for folder in folders:
                    self._opened.append(opened := os.open(folder, os.O_RDONLY))
                    fcntl.fcntl(opened, fcntl.F_SETSIG, CHANGED)
                    fcntl.fcntl(opened, fcntl.F_NOTIFY, fcntl.DN_DELETE)
            except OSError:
                return False
            return True

    else:

        def _watch(self, folders: list[str]) -> bool:
            from enclave_tui.sandbox.folder_watch import FolderWatch

            self._kqueue = self._kqueue or FolderWatch()
            return self._kqueue.start(folders)
