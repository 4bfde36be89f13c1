"""The interface of a back end, and the back end that has no sandbox."""

import os
from collections.abc import Callable, Sequence

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.system import SYSTEM
from enclave_tui.policy.policy import Policy
from enclave_tui.process.forks import fork_reaper
from enclave_tui.quarantine.arrivals import Arrivals

_FIXED = "Seatbelt can't change a live sandbox"


class Launched(NamedTuple):
    # Once this process has ended, so has everything that the command started.
    pid: int
    reaper: int
    # These words go before the command's own.
    wrapper: Sequence[str] = ()
    # Process 1 of a bubblewrap sandbox, as the host numbers it.
    init_pid: int | None = None
    # Each is a port, and a socket that listens on it in the sandbox's own network.
    listeners: Sequence[tuple[int, int]] = ()
    # Raw sockets that hear of each connection which that network refuses.
    reset_readers: Sequence[int] = ()


class NeedsRestart(EnclaveError):
    """A live sandbox can't take a grant on. `run/granting.py` then restarts the run, if it may."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}. Allow it always, and it holds from the next run on.")
        self.cause = cause


class Backend:
    """Enforces one run's Policy, and decides nothing. This base runs the command on the host."""

    # Whether a grant can take effect without a restart.
    can_widen = False
    # Whether each execve can be held for review.
    can_hold_commands = SYSTEM == "linux"
    # Whether a closed network gives the command a loopback of its own.
    has_network_namespace = False
    # The run calls `maintain` when this descriptor is readable, and at this interval.
    channel: int | None = None
    poll_seconds: float | None = None
    # Under network.loopback = "all", the ports that the host listened on at launch.
    closed_ports: Sequence[int] = ()
    # Work that `start` may do while it would only wait for the sandbox.
    while_starting: Callable[[], None] = staticmethod(lambda: None)

    def render(self, policy: Policy) -> str:
        """Return the text that shows what this back end would be given."""
        return "# sandbox.enabled = false: the command runs on the host\n"

    def watch_refusals(self, policy: Policy, *, trace: bool) -> int | None:
        """Before `start`, fork a helper that lists refusals exactly. Returns its channel."""
        return None

    def start(self, policy: Policy, arrivals: Arrivals, ports: Sequence[int]) -> Launched:
        """Start a reaper that waits for the command, with listeners on these inner ports.

        Raises Unavailable when no policy could start here, and EnclaveError when this one can't.
        """
        return Launched(*fork_reaper())

    def maintain(self) -> list[str]:
        """Return notices for the user. Raises EnclaveError if the boundary no longer holds."""
        return []

    def restart_cause(self, policy: Policy, path: str) -> str:
        """Say why opening this path would take a restart, or return "" if it wouldn't."""
        return _FIXED

    async def widen(
        self, before: Policy, after: Policy, path: str, adopt: Callable[[], None]
    ) -> None:
        """Open a path in the live sandbox, calling `adopt` before the command can use it."""
        raise NeedsRestart(self.restart_cause(before, path))

    def host_servers(self) -> dict[int, str]:
        """Map each port that the host listens on, apart from this run, to its program or ""."""
        return {}

    def listen_inside(self, port: int) -> list[int]:
        """Listen on a port of the live sandbox's own loopback, to lead it to the host's."""
        raise NeedsRestart(_FIXED)

    def finish(self) -> list[str]:
        """Once the command has ended, return the notices that are left."""
        return []


def trial(argv: list[str]) -> tuple[int, str]:
    """Run a short program. Returns its status and what it wrote to standard error."""
    reader, writer = os.pipe()
    actions = [(os.POSIX_SPAWN_DUP2, writer, 2)]
    pid = os.posix_spawn(argv[0], argv, {}, file_actions=actions)
    os.close(writer)
    with open(reader, errors="replace") as pipe:
        complaint = pipe.read().strip()
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), complaint
