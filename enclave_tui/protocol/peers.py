"""Tells the user's own programs from anything that a run has started."""

import os
import socket
import struct
import sys

from enclave_tui.protocol import directory

# Set for everything that a run starts on the host. It outlasts the run, unlike parentage.
RUN_MARKER = "ENCLAVE_RUN"


def is_inside_a_run() -> bool:
    """Tells whether a run started this process. The control socket doesn't rely on this."""
    marked = os.environ.keys() & {"ENCLAVE_SANDBOX", RUN_MARKER}
    return bool(marked) or os.path.exists(os.environ.get("ENCLAVE_UNBOXEXEC_SOCK", ""))


def may_answer(connection: socket.socket) -> bool:
    """Tells whether a peer is outside every run. One that can't be examined is refused."""
    runs = {os.getpid(), *(directory.run_of(path)[1] for path in directory.run_sockets())}
    try:
        return _is_outside(connection, runs)
    except (OSError, KeyError, ValueError):
        return False


if sys.platform == "linux":
    from enclave_tui.process.linux.processes import parent_of

    def _is_outside(connection: socket.socket, runs: set[int]) -> bool:
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        pid, user, _ = struct.unpack("iII", credentials)
        if user != os.getuid() or not os.path.samefile(f"/proc/{pid}/ns/pid", "/proc/self/ns/pid"):
            return False
        with open(f"/proc/{pid}/environ", "rb") as environment:
            if f"\0{RUN_MARKER}=".encode() in b"\0" + environment.read():
                return False
        while pid and pid not in runs:
            try:
                pid = parent_of(pid)
            except (FileNotFoundError, PermissionError):
                # With hidepid, the chain disappears where it reaches another user's login service.
                return _belongs_to_another_user(pid)
        return not pid

    def _belongs_to_another_user(pid: int) -> bool:
        try:
            os.kill(pid, 0)
        except PermissionError:
            return True
        return False

else:
    import ctypes
    import subprocess

    _SOL_LOCAL, _LOCAL_PEERPID = 0, 2

    def _is_outside(connection: socket.socket, runs: set[int]) -> bool:
        pid = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
        if ctypes.CDLL(None).sandbox_check(pid, None, 0):
            return False
        own = subprocess.run(["/bin/ps", "-Eww", "-p", str(pid)], capture_output=True).stdout
        if f" {RUN_MARKER}=".encode() in own:
            return False
        listing = subprocess.run(["/bin/ps", "-axo", "pid=,ppid="], capture_output=True).stdout
        parents = {int(row.split()[0]): int(row.split()[1]) for row in listing.splitlines()}
        while pid > 1 and pid not in runs:
            pid = parents[pid]
        return pid <= 1
