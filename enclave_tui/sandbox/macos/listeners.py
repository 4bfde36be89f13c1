"""Asks a Mac which TCP ports have a listener, and whose that is."""

import os
from typing import NamedTuple

from enclave_tui.base.errors import EnclaveError
from enclave_tui.process.loopback import listen_on

NETSTAT, LSOF = "/usr/sbin/netstat", "/usr/sbin/lsof"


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
            'Fix: set network.loopback = "listed", revoke any grant of every port, and list ports '
            "in network.host_ports"
        )
    return ports - {own_port}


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
