"""Asks a Mac which TCP ports have a listener, whose that is, and whether they are denied."""

import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from enclave_tui.base.errors import EnclaveError
from enclave_tui.process.loopback import listen_on, listen_on_localhost
from enclave_tui.sandbox.backend import trial

NETSTAT, LSOF = "/usr/sbin/netstat", "/usr/sbin/lsof"
_FIX = (
    'Fix: set network.loopback = "listed", revoke any grant of every port, and list ports '
    "in network.host_ports"
)
# The kernel asks Seatbelt before it finds that a listening socket can't connect. So this gets the
# verdict, and no server of the user's gets a connection.
_PROBE = """
import _socket, errno, sys
sockets = [_socket.socket(fileno=int(each)) for each in sys.argv[1].split()]
for port in sys.argv[2:]:
    if any(s.connect_ex((s.getsockname()[0], int(port))) != errno.EPERM for s in sockets):
        print(port, file=sys.stderr)
"""


class Listener(NamedTuple):
    pid: int
    program: str


def listening_ports() -> set[int]:
    """Return the ports of every user's listeners. Raises unless the list can be trusted."""
    # A list that lacks a listener of our own may lack any.
    ours = listen_on(0)
    try:
        rows = [line.split() for line in _output([NETSTAT, "-an", "-p", "tcp"])]
        own_port = ours.getsockname()[1]
    finally:
        ours.close()
    ends = (row[3].rpartition(".")[2] for row in rows if row[5:6] == ["LISTEN"])
    ports = {int(end) for end in ends if end.isdecimal()}
    if own_port not in ports:
        raise EnclaveError(
            f"{NETSTAT} doesn't list this Mac's servers, so they can't be kept from the sandbox.\n"
            + _FIX
        )
    return ports - {own_port}


def prove_closed(wrapper: Sequence[str], ports: Sequence[int]) -> None:
    """Raise unless each port is denied. Under `localhost:*`, Seatbelt is said to miss some."""
    sockets = listen_on_localhost(0)
    try:
        for each in sockets:
            os.set_inheritable(each, True)
        probe = [sys.executable, "-ISc", _PROBE, " ".join(map(str, sockets)), *map(str, ports)]
        status, said = trial([*wrapper, *probe])
    finally:
        for each in sockets:
            os.close(each)
    if status:
        cause = said[-200:] or f"status {status}"
        raise EnclaveError(f"The denial of this Mac's own ports can't be tried: {cause}\n{_FIX}")
    if missed := [word for word in said.split("\n") if word.isdecimal()]:
        raise EnclaveError(
            f"Seatbelt doesn't deny {len(missed)} of the {len(ports)} ports that this Mac listens "
            f"on ({', '.join(missed[:8])}) once every other port is allowed.\n{_FIX}"
        )


def own_listeners() -> dict[int, Listener]:
    """Map ports to the processes that listen there. Only this user's can be seen."""
    found, listener = {}, Listener(0, "")
    for line in _output([LSOF, "-nPbw", "+c0", "-iTCP", "-sTCP:LISTEN", "-Fpcn"]):
        field, value = line[:1], line[1:]
        if field == "p" and value.isdecimal():
            listener = Listener(int(value), "")
        elif field == "c":
            listener = listener._replace(program=value[:40])
        elif field == "n" and (port := value.rpartition(":")[2]).isdecimal():
            found[int(port)] = listener
    return found


def our_descendants() -> set[int]:
    """Return this process and all that are below it."""
    children: dict[int, list[int]] = {}
    for line in filter(None, _output(["/bin/ps", "-axo", "pid=,ppid="])):
        pid, parent = map(int, line.split())
        children.setdefault(parent, []).append(pid)
    found = [os.getpid()]
    for pid in found:
        found.extend(children.pop(pid, ()))
    return set(found)


def _output(argv: list[str]) -> list[str]:
    """Return the lines that a program prints, or none if it can't be started."""
    reader, writer = os.pipe()
    quiet = (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)
    with open(reader, errors="replace") as pipe:
        try:
            pid = os.posix_spawn(
                argv[0], argv, {}, file_actions=[(os.POSIX_SPAWN_DUP2, writer, 1), quiet]
            )
        except OSError:
            return []
        finally:
            os.close(writer)
        lines = pipe.read().split("\n")
    os.waitpid(pid, 0)
    return lines


def host_servers() -> dict[int, str]:
    """Map each port to its program, or to "" for another user's. This run's own are left out."""
    try:
        programs = dict.fromkeys(listening_ports(), "")
    except EnclaveError:
        programs = {}
    ours = our_descendants()
    for port, (pid, program) in own_listeners().items():
        if pid in ours:
            programs.pop(port, None)
        else:
            programs[port] = program
    return programs
