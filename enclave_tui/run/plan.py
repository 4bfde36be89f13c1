"""What the services add to a launch, before the command starts."""

import os
from collections.abc import Callable, Mapping, Sequence

from enclave_tui.base.fast_imports import TYPE_CHECKING, Any, Literal, NamedTuple
from enclave_tui.base.paths import is_program
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.shells import quiet_start
from enclave_tui.run.job_control import JobControl
from enclave_tui.sandbox.backends import backend_for

if TYPE_CHECKING:
    from enclave_tui.process.reaper import Job
    from enclave_tui.run.supervisor import Run
    from enclave_tui.settings.settings import Settings

# What can load a service, besides a message or a connection for it.
Event = Literal["refused", "connecting", "watched", "host_command", "command", "widened"]


class ServiceSocket(NamedTuple):
    """A descriptor for the service that it names, which is loaded once it is readable."""

    service: str
    descriptor: int
    label: str = ""


class ServiceSpec(NamedTuple):
    """What a run knows of a service before it is loaded."""

    # Its `Service` class, as "module:name".
    location: str
    # This is called at every launch, so it must import little.
    before_start: "Callable[[Plan], None] | None" = None
    # This starts what can work while the Policy is built. Its result goes in `Plan.prepared`.
    before_policy: "Callable[[Settings], object] | None" = None


# Each service by its name on the wire, in the order of their `before_start` hooks.
Registry = Mapping[str, ServiceSpec]


class Plan:
    """One launch, which each service's `before_start` may change. The run's folder exists."""

    def __init__(self, policy: Policy, command: Sequence[str], *, trace: bool) -> None:
        self.policy, self.trace = policy, trace
        self.backend = backend_for(policy)
        # The command gets these variables on top of the Policy's.
        self.argv, self.environment = quiet_start(policy, command)
        self.notes = list(policy.notes)
        self.sockets: list[ServiceSocket] = []
        # Until the servers are loaded, these may deal with what a socket has, and return True.
        self.shortcuts: dict[int, Callable[[], bool]] = {}
        # Each port to listen on in the sandbox's own network, and the service that gets it.
        self.inner_ports: dict[int, str] = {}
        self.subscriptions: list[tuple[Event, str]] = []
        # These are called once the workspace is ready, so that their work overlaps the sandbox's
        # start; and then just before the command starts, which they may prevent by raising.
        self.beside_start: list[Callable[[Run], None]] = []
        self.before_command: list[Callable[[Run], object]] = []
        # What a `before_start` hook leaves for its service, by the service's name.
        self.prepared: dict[str, Any] = {}
        # These are called once the command and all that it started have ended.
        self.at_exit: list[Callable[[Run], None]] = []
        # How commands are reviewed, as in RunInfo, and the service that gets each held execve.
        self.review = self.holder = ""
        # With a holder, this is given the listener for those calls.
        self.on_holding: Callable[[Run, int], None]
        # Whether the agent has our hooks.
        self.hooked = False

    def job(self, wrapper: Sequence[str], jobs: JobControl) -> "Job":
        argv = self.argv
        environment, name = {**self.policy.environment, **self.environment}, argv[0]
        search_path = environment["PATH"].split(":")
        programs = [name] if "/" in name else [os.path.join(each, name) for each in search_path]
        # A command that can't be run goes unwrapped to the reaper, which says why: 126 or 127.
        if wrapper and any(map(is_program, programs)):
            argv = [*wrapper, *argv]
            programs = argv[:1]
        elif wrapper:
            programs = [os.devnull] if any(map(os.path.lexists, programs)) else []
        return {
            "programs": programs,
            "argv": argv,
            "environment": environment,
            "folder": self.policy.workspace,
            "foreground": jobs.should_foreground(),
            "ignored_signals": jobs.ignored,
            "spare_helpers": False,
            "hold": bool(self.holder),
        }
