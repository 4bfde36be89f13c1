"""One run, from its first socket to its exit status."""

import os
import select
import time
from collections.abc import Callable, Sequence

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import TYPE_CHECKING, Any, signal
from enclave_tui.base.files import remove_if_present
from enclave_tui.base.sockets import listen_at
from enclave_tui.base.text import visible
from enclave_tui.decision.grants import GrantStore
from enclave_tui.decision.request import summarise
from enclave_tui.policy.build import build_policy
from enclave_tui.process.channel import receive, receive_fd, send
from enclave_tui.process.children import reap_children
from enclave_tui.protocol import directory, folder
from enclave_tui.protocol.log import Log
from enclave_tui.run.job_control import JobControl
from enclave_tui.run.notices import Notices, say
from enclave_tui.run.plan import Plan, ServiceSocket
from enclave_tui.sandbox import prepare
from enclave_tui.sandbox.arrivals import Arrivals
from enclave_tui.sandbox.availability import backend_name
from enclave_tui.sandbox.launch import Launched, launch
from enclave_tui.settings.settings import Settings
from enclave_tui.settings.toml_text import effective_config

if TYPE_CHECKING:
    from enclave_tui.run.services import Services

# Seatbelt refuses most arrivals outright, so macOS can look for the rest at leisure.
_ARRIVAL_POLL_SECONDS = 0.5


class Run:
    """It starts the command first, and loads its servers only when something connects."""

    launched: Launched

    def __init__(self, settings: Settings, command: Sequence[str], *, trace: bool = False) -> None:
        self.id = os.urandom(3).hex()
        self.command = list(command)
        self.policy = build_policy(
            settings,
            command,
            run_id=self.id,
            granted=GrantStore(settings.workspace).writable_paths(),
        )
        self._trace = trace
        self.handed: list[ServiceSocket] = []
        self.was_watched = False
        self.notices = Notices(self.record)
        self.status: int | None = None
        # What to call when a descriptor has something to read.
        self.readers: dict[int, Callable[[], None]] = {}
        self.poll_seconds: float | None = None
        # The servers replace these.
        self.publish: Callable[[dict[str, object]], bool] = lambda _: False
        self.on_widened: Callable[[str], None] = lambda _: None
        self._services: Services | None = None
        self._failure: str | None = None

    def tell_reaper(self, *message: object) -> None:
        send(self.launched.reaper, *message)

    def run(self, jobs: JobControl) -> int:
        """Returns the command's status, negative for a signal."""
        policy = self.policy
        control_path = directory.run_socket(self.id, os.getpid())
        locations.make_private(locations.control_folder())
        folder.create(policy.run_folder)
        try:
            self.unboxexec_listener = listen_at(f"{policy.run_folder}/unboxexec.sock")
            plan = Plan(policy, self.command, trace=self._trace)
            self._start(plan, jobs)
            self.control_listener = listen_at(control_path)
            self.tell_reaper("start", plan.job(self.launched.wrapper, jobs))
            try:
                if self.info.review == "execve":
                    self._take_held_commands()
                folder.sweep_abandoned()
                self._wait()
            finally:
                self._finish(jobs)
        finally:
            remove_if_present(control_path)
            folder.remove(policy.run_folder)
        if self._failure or self.status is None:
            raise EnclaveError(f"The run was ended. {self._failure}")
        return self.status

    def _start(self, plan: Plan, jobs: JobControl) -> None:
        self.policy = policy = plan.policy
        self.handed += plan.handed
        self.info = directory.RunInfo(
            self.id,
            os.getpid(),
            self.command,
            policy.workspace,
            policy.settings.label,
            backend_name(policy.sandboxed),
            policy.network,
            time.time(),
            plan.review,
            policy.settings["guard.mode"],
            self._trace,
        )
        with open(policy.environment["ENCLAVE_CONFIG"], "w", errors="replace") as file:
            file.write(effective_config(policy.settings))
        prepare.write_launchers()
        # Before the sandbox starts, so that there is a folder for it to hide.
        self.log = Log(policy.workspace, self.id)
        prepare.create_missing(policy)
        self.arrivals = Arrivals(policy)
        for note in (*plan.notes, *self.arrivals.check()):
            say(note)
        self.launched = launched = launch(policy, self.arrivals, plan.tracer)
        for port, listener in launched.listeners:
            service = "network" if port == policy.proxy_port else "ports"
            self.handed.append(ServiceSocket(service, listener, str(port)))
        how = f"{self.info.preset}, {self.info.backend}"
        self.record("started", summarise(self.command), how, data={"pid": self.info.pid})

        self.readers[launched.reaper] = lambda: self._on_reaper(jobs)
        self.readers[jobs.wakeups] = lambda: self._on_signals(jobs)
        if launched.monitor is not None:
            self.readers[launched.monitor] = self._on_monitor
        elif policy.sandboxed:
            self.poll_seconds = _ARRIVAL_POLL_SECONDS

    def _take_held_commands(self) -> None:
        match receive(self.launched.reaper):
            case ("holding", ""):
                self.handed.append(ServiceSocket("review", receive_fd(self.launched.reaper)))
            case message:
                problem = message[1] if message else "its reaper was killed"
                self._failure = f"Its commands can't be held for review: {problem}."

    @property
    def over(self) -> bool:
        return self.status is not None or self._failure is not None

    def _wait(self) -> None:
        listeners = [self.unboxexec_listener.fileno(), self.control_listener.fileno()]
        listeners += [handed.descriptor for handed in self.handed]
        while not self.over:
            readable, _, _ = select.select([*self.readers, *listeners], [], [], self.poll_seconds)
            for descriptor in readable:
                if descriptor in self.readers and not self.over:
                    self.readers[descriptor]()
            if not readable:
                self.poll()
            elif not self.over and any(each in readable for each in listeners):
                from enclave_tui.run.servers import serve

                self._services = serve(self)

    def last_refusals(self) -> "list[tuple[Any, ...]]":
        """What the trace or the system log still holds. A second call returns nothing."""
        for handed in self.handed:
            if handed.service == "blocked":
                from enclave_tui.sandbox.refusal_watch import finish_watch

                return finish_watch(handed.descriptor)
        return []

    def poll(self) -> None:
        for notice in self.arrivals.check():
            self.notices.give(notice)

    def _on_reaper(self, jobs: JobControl) -> None:
        match receive(self.launched.reaper):
            case ("stopped", number):
                jobs.on_command_stopped(number)
            case ("exited", status):
                self.status = status
            case _:
                self._failure = "The process that kept its command was killed."

    def _on_monitor(self) -> None:
        match receive(self.launched.monitor or -1):
            case ("notice", text):
                self.notices.give(text)
            case ("widened", problem):
                self.on_widened(problem)
            case message:
                # Without the mount monitor the boundary would decay, so the run doesn't go on.
                self._failure = message[1] if message else "Its mount monitor was killed."

    def _on_signals(self, jobs: JobControl) -> None:
        # A stopped job is sent SIGTERM and SIGCONT together, and must not resume first.
        for number in sorted(os.read(jobs.wakeups, 256), key=lambda n: n == signal.SIGCONT):
            if number == signal.SIGCHLD:
                reap_children()
            else:
                jobs.on_signal(number)

    def record(
        self,
        event: str,
        summary: str,
        detail: str = "",
        kind: str = "",
        by: str = "",
        data: "dict[str, Any] | None" = None,
        *,
        required: bool = False,
    ) -> bool:
        """Returns whether a panel has been told. Raises if a `required` line can't be logged."""
        entry = self.log.write(event, summary, detail, kind, by, data, required=required)
        return self.publish({"logged": entry._asdict()})

    def _finish(self, jobs: JobControl) -> None:
        os.close(self.launched.reaper)
        try:
            os.waitpid(self.launched.pid, 0)
        except ChildProcessError:
            pass
        jobs.on_command_ended()
        late: list[str] = []
        if (monitor := self.launched.monitor) is not None:
            send(monitor, "finish")
            while message := receive(monitor):
                late += message[1:] if message[0] == "notice" else ()
        if self.policy.sandboxed:
            late += self.arrivals.check() + self.arrivals.check_new_repositories()
        self.notices.repeat(late)
        if rest := self.last_refusals():
            from enclave_tui.run.services import Services

            self._services = self._services or Services(self)
            self._services.blocked.reported(rest)
        blocked = self._services.close() if self._services else []
        for line in [] if self.was_watched else blocked:
            say(line)
        self.record(
            "exited", summarise(self.command), visible(self._failure or f"status {self.status}")
        )
