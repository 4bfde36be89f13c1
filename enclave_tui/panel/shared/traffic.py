"""What the Network box lists: the hosts that runs have contacted, and their listening ports."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from enclave_tui.panel.shared.fairness import excess
from enclave_tui.protocol.directory import RunInfo

MAX_HOSTS = 2000


class Host(NamedTuple):
    run: RunInfo
    host: str
    port: int
    connections: int
    sent: int
    received: int
    refused: int


class Port(NamedTuple):
    run: RunInfo
    port: int
    program: str
    published: bool


class Traffic:
    """A run's hosts outlast it, as a short command would otherwise leave nothing to see."""

    def __init__(self) -> None:
        self.hosts: dict[tuple[str, str, int], Host] = {}
        self.ports: dict[str, list[Port]] = {}

    def update_hosts(self, run: RunInfo, rows: Iterable[Mapping[str, Any]]) -> None:
        for row in rows:
            host = Host(run, *(row[name] for name in Host._fields[1:]))
            self.hosts[run.id, host.host, host.port] = host
        for key in excess(self.hosts, MAX_HOSTS):
            del self.hosts[key]

    def update_ports(self, run: RunInfo, rows: Iterable[Mapping[str, Any]]) -> None:
        if ports := [Port(run, *(row[name] for name in Port._fields[1:])) for row in rows]:
            self.ports[run.id] = ports
        else:
            self.ports.pop(run.id, None)
