"""The request for a port of the host's loopback."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from enclave_tui.base.errors import EnclaveError
from enclave_tui.decision.subject import Choice, Detail, Subject

# Whoever reaches one of these can usually run programs on the host.
_RUNS_PROGRAMS = {
    22: "ssh",
    **dict.fromkeys((2375, 2376), "Docker"),
    5900: "screen sharing",
    **dict.fromkeys(range(6000, 6064), "the X display"),
    8888: "Jupyter",
    9222: "a browser's debugger",
    9229: "Node's debugger",
}
_LOOPBACK = r"(?i)(?:(?:[\w.-]+\.)?localhost\.?|127\.0\.0\.1|0\.0\.0\.0|\[::1\]):(\d{1,5}|\*)"


@dataclass(frozen=True)
class Port(Subject):
    """A port of the host's loopback, to be reached at localhost inside."""

    kind, heading, context = "port", "CONNECT TO THIS MACHINE", ("program",)
    choices: ClassVar[Mapping[Choice, str]] = {"run": "this run", "always": "always"}
    remembered = ("always",)
    irrevocable = "A live sandbox keeps the ports that it can reach. End the run instead."

    # None stands for network.loopback = "all".
    port: int | None
    # The host's program that listens there, if that is known.
    program: str = ""
    danger: str = ""

    @property
    def address(self) -> str:
        return f"localhost:{self.port or '*'}"

    def summary(self) -> str:
        return f"port {self.port}" if self.port else "every port that is free at launch"

    def card(self, spare_rows: int) -> list[Detail]:
        which = str(self.port or "all that are free at launch")
        rows = [Detail("port", which, "line", "subject")]
        if self.program:
            rows.append(Detail("server", [self.program], "words"))
        return [*rows, Detail("danger", self.danger, "remark", "danger")] if self.danger else rows

    def warning(self) -> str:
        return self.danger

    def effect(self) -> str:
        return f"connecting to {self.summary()} on this machine"

    def identity(self) -> object:
        return self.kind, self.port


def port_subject(port: object, program: str = "") -> Port:
    """Check a port, which may come from a sandbox, and add its danger."""
    if port is None:
        return Port(None)
    if type(port) is not int or not 0 < port < 65536:
        raise EnclaveError("A port is a number from 1 to 65535.")
    if usual := _RUNS_PROGRAMS.get(port):
        danger = f"Port {port} is usually {usual}, so the sandbox could act with your authority."
        return Port(port, program, danger)
    return Port(port, program)


def port_in(address: str) -> Port | None:
    """Return the port that HOST:PORT names, if its host is the loopback."""
    if not (found := re.fullmatch(_LOOPBACK, address)):
        return None
    return port_subject(None if found[1] == "*" else int(found[1]))
