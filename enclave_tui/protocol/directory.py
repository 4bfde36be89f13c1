"""The control folder, in which runs and panels find each other's sockets."""

import _socket
import os

from enclave_tui.base import locations
from enclave_tui.base.fast_imports import Any, NamedTuple
from enclave_tui.base.files import remove_if_present


class RunInfo(NamedTuple):
    id: str
    pid: int
    command: list[str]
    workspace: str
    preset: str
    # bubblewrap, seatbelt or host
    backend: str
    network: str
    started: float
    # hooks, execve or unavailable; empty when nothing is to be reviewed.
    review: str = ""
    # guard.mode
    guard: str = "off"
    trace: bool = False
    # What a restart would do: resume its agent's conversation, rerun its command, or never happen.
    restart: str = "never"
    # This is the same for a run and for those that took its place by a restart.
    first_id: str = ""


def run_info(fields: dict[str, Any]) -> RunInfo:
    """Read a run's description. A run of a later release may say more."""
    return RunInfo(**{name: fields[name] for name in RunInfo._fields if name in fields})


def description_of(socket_path: str) -> str:
    return f"{socket_path.removesuffix('.run')}.info"


def remove_run(socket_path: str) -> None:
    remove_if_present(socket_path)
    remove_if_present(description_of(socket_path))


def run_socket(run_id: str, pid: int) -> str:
    return os.path.join(locations.control_folder(), f"{run_id}.{pid}.run")


def new_panel_socket() -> str:
    return os.path.join(locations.control_folder(), f"{os.urandom(4).hex()}.panel")


def sockets(ending: str) -> list[str]:
    folder = locations.make_private(locations.control_folder())
    return sorted(f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(ending))


def run_sockets() -> list[str]:
    return sockets(".run")


def panel_sockets() -> list[str]:
    return sockets(".panel")


def run_of(socket_path: str) -> tuple[str, int]:
    """Return the id and process of the run that listens there."""
    run_id, pid, _ = os.path.basename(socket_path).split(".")
    return run_id, int(pid)


def call_panels() -> bool:
    """Ask every open panel to attach, and return whether there is one."""
    reached = False
    for path in panel_sockets():
        caller = _socket.socket(_socket.AF_UNIX)
        caller.setblocking(False)
        try:
            caller.connect(path)
            reached = True
        except (ConnectionRefusedError, FileNotFoundError):
            remove_if_present(path)
        except BlockingIOError:
            reached = True  # It is there, but suspended.
        finally:
            caller.close()
    return reached
