"""Finds the pane servers, and tells a run which pane it is in."""

import _socket
import os

from enclave_tui.base import locations
from enclave_tui.base.files import remove_if_present
from enclave_tui.process.channel import send
from enclave_tui.protocol import directory


def own_pane() -> str:
    """Return the id of the pane whose server started this process, or nothing."""
    pane_id, _, server = os.environ.get("ENCLAVE_PANE", "").partition(":")
    return pane_id if server == str(os.getppid()) else ""


def socket_path(pane_id: str, pid: int) -> str:
    """Name a pane's socket. The id is that of its first run, and the process is its run's."""
    return os.path.join(locations.control_folder(), f"{pane_id}.{pid}.pane")


def live_panes() -> dict[str, int]:
    """Return the process of each pane's run, by the pane's id."""
    return dict(map(directory.run_of, directory.sockets(".pane")))


def call(pane_id: str, pid: int, *message: object) -> int | None:
    """Send a pane server a first message, and return the connection, or None if it has gone."""
    path, caller = socket_path(pane_id, pid), _socket.socket(_socket.AF_UNIX)
    try:
        caller.connect(path)
    except (ConnectionRefusedError, FileNotFoundError):
        caller.close()
        remove_if_present(path)
        return None
    send(caller.fileno(), *message)
    return caller.detach()


def stop(pane_id: str, pid: int) -> None:
    """Tell a pane's server to end its command."""
    if (connection := call(pane_id, pid, "stop")) is not None:
        import select

        # It looks at who is calling, so we must still be here.
        select.select([connection], [], [], 3)
        os.close(connection)
