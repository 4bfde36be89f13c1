"""Turns a connection to localhost that failed into a row of the Blocked feed."""

import re
import time
from collections import Counter
from collections.abc import Iterator

from enclave_tui.blocked.refusal import Refusal
from enclave_tui.decision.port import Port, port_subject
from enclave_tui.process.loopback import FIRST_UNPRIVILEGED
from enclave_tui.run.supervisor import Run
from enclave_tui.sandbox.backend import Backend

# The sandbox decides how often we look, and each look holds the run up.
_FRESH_SECONDS = 0.5
_FIRST_RANDOM = 32768
_ADVICE_SECONDS = 600
_FAILED = re.compile(r"(?i)refused|connect|not permitted|unreachable")
_HOST_PORT, _ANY_PORT = "a port of the host", 'network.loopback = "listed"'
_ANY_NOTE = (
    "This opens every port of this Mac but those that it listens on at launch. "
    "If the program meant another machine, have it use $HTTPS_PROXY."
)


class HostServers:
    """Knows which ports the host listens on, apart from this run and its sandbox."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._programs: dict[int, str] = {}
        self._stale_at = 0.0

    def program_at(self, port: int) -> str | None:
        """Return the server's name, "" if that can't be seen, or None if there is no server."""
        if time.monotonic() >= self._stale_at:
            self._programs = self._backend.host_servers()
            self._stale_at = time.monotonic() + _FRESH_SECONDS
        return self._programs.get(port)


class PortRefusals:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._servers = HostServers(run.plan.backend)
        # What the agent hasn't been told of yet, with the time of its refusal.
        self._untold: dict[Port, float] = {}

    def from_resets(self) -> Iterator[Refusal]:
        """Yield a row for each port refused on a sandbox's own loopback where the host listens."""
        if not (readers := self._run.launched.reset_readers):
            return
        from enclave_tui.sandbox.linux.inner_sockets import refused_ports

        ports = [port for reader in readers for port in refused_ports(reader)]
        settings = self._run.policy.settings
        ours = (*settings["network.host_ports"], *settings["network.publish_ports"])
        for port, times in Counter(ports).items():
            if port not in ours and (program := self._servers.program_at(port)) is not None:
                yield self._row(port_subject(port, program), f"localhost:{port}", times)

    def from_denial(self, target: str, times: int) -> Refusal | None:
        """Return a row for Seatbelt's denial, if that may have been of the loopback.

        The system's log gives only the port, with * for the address.
        """
        found = re.fullmatch(r"(?:\*|localhost|127\.0\.0\.1|\[?::1\]?):(\d{1,5})", target)
        port, policy = int(found[1]) if found else 0, self._run.policy
        if not 0 < port < 65536 or port in policy.settings["network.host_ports"]:
            return None
        program = self._servers.program_at(port)
        if program is not None or port in self._run.plan.backend.closed_ports:
            return self._row(port_subject(port, program or ""), f"localhost:{port}", times)
        if port < FIRST_UNPRIVILEGED or policy.shares_loopback:
            return None
        # A test suite picks new ports without end, and they share one row.
        return self._row(Port(None), f"localhost:{port if port < _FIRST_RANDOM else '*'}", times)

    def _row(self, wanted: Port, target: str, times: int) -> Refusal:
        self._untold[Port(wanted.port)] = time.monotonic()
        return Refusal(
            "connect",
            target,
            _HOST_PORT if wanted.port else _ANY_PORT,
            times,
            wanted.address,
            wanted.danger,
            "" if wanted.port else _ANY_NOTE,
            needs_restart=not self._run.plan.backend.can_widen,
            program=wanted.program,
        )

    def advice(self, output: str) -> list[str]:
        """Tell an agent of recent refusals, once its output shows a connection that failed."""
        if not _FAILED.search(output):
            return []
        untold, self._untold = self._untold, {}
        since = time.monotonic() - _ADVICE_SECONDS
        recent = [
            each for each, at in untold.items() if at > since and not is_open(self._run, each)
        ]
        return [_advice(each) for each in recent]


def is_open(run: Run, wanted: Port) -> bool:
    """Say whether a grant of this would change nothing."""
    policy, settings = run.policy, run.policy.settings
    if not policy.sandboxed or policy.network == "open":
        return True
    if run.plan.backend.has_network_namespace:
        return not wanted.port or wanted.port in settings["network.host_ports"]
    if wanted.port in (*settings["network.host_ports"], *settings["network.publish_ports"]):
        return True
    return policy.shares_loopback and wanted.port not in run.plan.backend.closed_ports


def _advice(wanted: Port) -> str:
    if wanted.port:
        what = f"{wanted.address}, where a server of the user's listens. If you meant that one"
    else:
        what = "a port that isn't listed. If that is a server of your own on localhost"
    command = f"enclave allow --port {wanted.port or 'all'}"
    return f"The sandbox blocked connecting to {what}, ask the user by running: {command}"
