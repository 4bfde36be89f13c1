"""A live sandbox's network namespace: sockets made in it, and who listens there."""

import os
import socket
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice, takewhile

from enclave_tui.process.channel import receive, receive_fd, send, send_fd
from enclave_tui.process.forks import fork_quiet_helper
from enclave_tui.sandbox.linux.inner_sockets import join_network

_LISTEN = "0A"
# Any address, 127.0.0.1, ::1 and ::ffff:127.0.0.1, as /proc shows them but for leading zeros.
_LOCALHOST = ("", "100007F", "1000000", "FFFF00000100007F")
# The sandbox decides how many there are, and the run has requests to answer meanwhile.
MAX_LISTENERS = 1000
_MAX_DESCRIPTORS = 50_000


class SocketMaker:
    """Makes sockets in the sandbox's namespace, where they stay whoever uses them."""

    def __init__(self, init_pid: int) -> None:
        self._channel = fork_quiet_helper(lambda channel: _make(channel, init_pid))

    def socket(self, family: int) -> socket.socket:
        """Returns a new socket. It blocks on the helper, which the sandbox can't hold up."""
        send(self._channel, int(family))
        with suppress(EOFError):
            if receive(self._channel) == ("made",):
                return socket.socket(fileno=receive_fd(self._channel))
        raise OSError("no socket could be made in the sandbox")

    def close(self) -> None:
        os.close(self._channel)


def _make(channel: int, init_pid: int) -> None:
    join_network(init_pid)
    while wanted := receive(channel):
        try:
            made = socket.socket(wanted[0]).detach()
        except OSError:
            send(channel, "failed")
        else:
            send(channel, "made")
            send_fd(channel, made)


def tcp_sockets(init_pid: int) -> int:
    """Counts the sandbox's TCP sockets, at a hundredth of the cost of `listening`."""
    count = 0
    for table in ("sockstat", "sockstat6"):
        with suppress(OSError), open(f"/proc/{init_pid}/net/{table}") as file:
            count += sum(int(line.split()[2]) for line in file if line.startswith("TCP"))
    return count


def listening(init_pid: int, *, at_localhost: bool = False) -> dict[int, int]:
    """Maps each TCP port that has a listener, or one that localhost reaches, to its inode."""
    found = {}
    for table in ("tcp6", "tcp"):
        with suppress(OSError), open(f"/proc/{init_pid}/net/{table}") as file:
            rows = map(str.split, islice(file, 1, MAX_LISTENERS + 1))
            # The kernel lists the listeners first, and there may be very many connections.
            for row in takewhile(lambda row: row[3] == _LISTEN, rows):
                address, _, port = row[1].partition(":")
                if not at_localhost or address.lstrip("0") in _LOCALHOST:
                    found[int(port, 16)] = int(row[9])
    return found


def programs_holding(init_pid: int, inodes: Collection[int]) -> dict[int, str]:
    """Maps each socket's inode to the name of a process that holds it, where one is found."""
    wanted = {f"socket:[{inode}]": inode for inode in inodes}
    found = {}
    for process, target in islice(_descriptors(init_pid), _MAX_DESCRIPTORS):
        if target in wanted:
            with suppress(OSError):
                found[wanted.pop(target)] = _name(process)
        if not wanted:
            break
    return found


def _descriptors(init_pid: int) -> Iterator[tuple[str, str]]:
    inside = f"/proc/{init_pid}/root/proc"
    # The newest first: a new listener is most often a new process.
    for pid in sorted(map(int, filter(str.isdigit, _names_in(inside))), reverse=True):
        for name in _names_in(f"{inside}/{pid}/fd"):
            with suppress(OSError):
                yield f"{inside}/{pid}", os.readlink(f"{inside}/{pid}/fd/{name}")


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _name(process: str) -> str:
    # Not `comm`, where Node says "MainThread".
    with open(f"{process}/cmdline", "rb") as file:
        first = file.read(4096).partition(b"\0")[0]
    return os.path.basename(first.decode(errors="replace"))[:40]


def host_servers(names: dict[int, str]) -> dict[int, str]:
    """Map each of the host's ports to its program. `names` remembers those by their inodes."""
    inodes = listening(os.getpid(), at_localhost=True)
    for gone in names.keys() - inodes.values():
        del names[gone]
    if new := set(inodes.values()) - names.keys():
        names |= dict.fromkeys(new, "") | programs_holding(os.getpid(), new)
    # A port that this run publishes leads back into the sandbox.
    ours = _own_sockets()
    return {port: names[inode] for port, inode in inodes.items() if inode not in ours}


def _own_sockets() -> set[int]:
    inodes = set()
    for name in os.listdir("/dev/fd"):
        with suppress(OSError):
            inodes.add(os.fstat(int(name)).st_ino)
    return inodes
