"""One run, from its first socket to its exit status."""

import os
import select
import time
from collections.abc import Callable, Sequence

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import TYPE_CHECKING, signal
from enclave_tui.base.sockets import listen_at
from enclave_tui.base.text import command_summary, visible
from enclave_tui.decision.grants import GrantStore
from enclave_tui.policy.policy import Policy
from enclave_tui.process.channel import receive, receive_fd, send
from enclave_tui.process.children import reap_children
from enclave_tui.process.forks import continue_helpers
from enclave_tui.protocol import directory, folder, panes
from enclave_tui.protocol.log import Log
from enclave_tui.quarantine.arrivals import Arrivals
from enclave_tui.run.job_control import JobControl
from enclave_tui.run.notices import Notices, say
from enclave_tui.run.plan import Plan, Registry, ServiceSocket
from enclave_tui.run.presence import Presence
from enclave_tui.run.restart import Handover, terminal_modes
from enclave_tui.run.upkeep import Upkeep
from enclave_tui.sandbox import prepare
from enclave_tui.sandbox.availability import backend_name
from enclave_tui.sandbox.backend import Launched
from enclave_tui.settings.port_grants import with_ports
from enclave_tui.settings.settings import Settings
from enclave_tui.settings.toml_text import effective_config

if TYPE_CHECKING:
    from enclave_tui.agents.resume import Conversation
    from enclave_tui.run.services import Services


class Run:
    """Starts the command first, and loads its servers only when something connects."""

    plan: Plan
    launched: Launched

    def __init__(
        self,
        settings: Settings,
        command: Sequence[str],
        registry: Registry,
        *,
        trace: bool = False,
        handover: Handover | None = None,
    ) -> None:
        # The pane that this run is in, if any. Its first run has the same id.
        self.pane = panes.own_pane()
        self.id = (not handover and self.pane) or os.urandom(3).hex()
        self.command = list(command)
        self.handover = handover
        self.terminal_modes = terminal_modes()
        # Whether the command is being ended, for a new run to take this one's place.
        self.restarting = False
        self.conversation: Conversation | None = None
        early = ((name, spec.before_policy) for name, spec in registry.items())
        self._prepared = {name: begin(settings) for name, begin in early if begin}
        store = GrantStore(settings.workspace, handover.grants if handover else ())
        settings = with_ports(settings, store.ports())
        self.policy = store.policy(settings, command, run_id=self.id)
        self.registry, self._trace = registry, trace
        self.was_watched = self._wound_down = False
        self.status: int | None = None
        # What to call when a descriptor has something to read.
        self.readers: dict[int, Callable[[], None]] = {}
        self._services: Services | None = None
        self._failure: str | None = None

    def services(self) -> "Services":
        from enclave_tui.run.services import Services

        self._services = self._services or Services(self)
        return self._services

    def adopt(self, policy: Policy) -> None:
        """Put a widened Policy in force."""
        self.policy = policy
        self.arrivals.expect(policy)

    def tell_reaper(self, *message: object) -> None:
        send(self.launched.reaper, *message)

    def run(self, jobs: JobControl) -> int:
        """Return the command's status, which is negative for a signal."""
        self._jobs = jobs
        # Each signal that arrives can be read here as one byte.
        self.signals = jobs.wakeups
        policy = self.policy
        presence = None
        locations.make_private(locations.control_folder())
        folder.create(policy.run_folder)
        try:
            self.unboxexec_listener = listen_at(f"{policy.run_folder}/unboxexec.sock")
            self.plan = plan = Plan(policy, self._first_argv(), trace=self._trace)
            plan.prepared |= self._prepared
            for spec in self.registry.values():
                if spec.before_start:
                    spec.before_start(plan)
            self._start(plan)
            self.presence = presence = Presence(self.info)
            self.upkeep = Upkeep(presence, self.launched, self.id)
            try:
                for hook in plan.before_command:
                    hook(self)
                self.tell_reaper("start", plan.job(self.launched.wrapper, jobs))
                if plan.holder:
                    self._take_held_commands()
                self.note_conversation()
                folder.sweep_abandoned()
                self._wait()
            finally:
                self._finish()
        finally:
            if presence:
                presence.close()
            folder.remove(policy.run_folder)
        if self._failure or self.status is None:
            raise EnclaveError(f"The run was ended. {self._failure}")
        return self.status

    def _first_argv(self) -> list[str]:
        """Return the command before the services change it, and note its conversation."""
        if self.handover:
            self.conversation = self.handover.conversation
            return self.handover.argv
        if not (self.terminal_modes and self.policy.agents and self.policy.sandboxed):
            return self.command
        from enclave_tui.agents.resume import start_conversation

        argv, self.conversation = start_conversation(self.command)
        return argv

    def note_conversation(self) -> None:
        """Record a pane's conversation, for the launcher to resume after a reboot."""
        if self.pane and self.conversation:
            from enclave_tui.protocol.pane_records import note_conversation

            note_conversation(self.policy.workspace, self.pane, self.conversation._asdict())

    def _start(self, plan: Plan) -> None:
        restart = "resume" if self.conversation else "rerun" if self.terminal_modes else "never"
        self.policy = policy = plan.policy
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
            restart,
            self.handover.first_id if self.handover else self.id,
        )
        with open(policy.environment["ENCLAVE_CONFIG"], "w", errors="replace") as file:
            file.write(effective_config(policy.settings))
        prepare.write_launchers()
        # Before the sandbox starts, so that there is a folder for it to hide.
        self.log = Log(policy.workspace, self.id)
        self.record = self.log.write
        self.notices = Notices(self.log, lambda: self.is_watched)
        prepare.create_missing(policy)
        self.arrivals = Arrivals(policy)
        for note in (*plan.notes, *self.arrivals.check()):
            say(note)
        for hook in plan.beside_start:
            hook(self)
        self.launched = launched = plan.backend.start(policy, self.arrivals, list(plan.inner_ports))
        for port, listener in launched.listeners:
            plan.sockets.append(ServiceSocket(plan.inner_ports[port], listener, str(port)))
        how = f"{self.info.preset}, {self.info.backend}"
        self.record("started", command_summary(self.command), how, data={"pid": self.info.pid})

        self.readers = {launched.reaper: self._on_reaper, self._jobs.wakeups: self._on_signals}
        if plan.backend.channel is not None:
            self.readers[plan.backend.channel] = self.maintain

    def _take_held_commands(self) -> None:
        match receive(self.launched.reaper):
            case ("holding", ""):
                self.plan.on_holding(self, receive_fd(self.launched.reaper))
            case message:
                problem = message[1] if message else "the process that supervises them was killed"
                self._failure = f"Its commands can't be held for review: {problem}."

    @property
    def over(self) -> bool:
        return self.status is not None or self._failure is not None

    def _wait(self) -> None:
        pause = self.plan.backend.poll_seconds
        while not self.over:
            if self.upkeep.seconds_left == 0:
                self.upkeep.check()
            listeners = [self.unboxexec_listener.fileno(), self.presence.listener.fileno()]
            listeners += [each.descriptor for each in self.plan.sockets]
            waiting = [*self.readers, *listeners, *self.upkeep.descriptors]
            readable, _, _ = select.select(waiting, [], [], pause or self.upkeep.seconds_left)
            if any(each in readable for each in self.upkeep.descriptors):
                self.upkeep.fall_due()
            for descriptor in readable:
                if descriptor in self.readers and not self.over:
                    self.readers[descriptor]()
            if not readable:
                if pause:
                    self.maintain()
            elif not self.over and self._needs_servers([d for d in readable if d in listeners]):
                from enclave_tui.run.servers import serve

                serve(self)

    def _needs_servers(self, readable: list[int]) -> bool:
        shortcuts = self.plan.shortcuts
        return not all(each in shortcuts and shortcuts[each]() for each in readable)

    def maintain(self) -> None:
        try:
            for notice in self.plan.backend.maintain():
                self.notices.give(notice)
        except EnclaveError as error:
            # The boundary would decay, so the run doesn't go on.
            self._failure = str(error)

    def fail(self, problem: str) -> None:
        """End the run, because a promise can't be kept any longer."""
        self._failure = problem
        # That wakes the loop, which then sees that the run is over.
        os.kill(os.getpid(), signal.SIGCHLD)

    def _on_reaper(self) -> None:
        match receive(self.launched.reaper):
            case ("stopped", number):
                self._jobs.on_command_stopped(number)
            case ("exited", status):
                self.status = status
            case _:
                self._failure = "The process that supervised its command was killed."

    def _on_signals(self) -> None:
        jobs = self._jobs
        self.upkeep.fall_due()
        # A stopped job is sent SIGTERM and SIGCONT together, and must not resume first.
        for number in sorted(os.read(jobs.wakeups, 256), key=lambda n: n == signal.SIGCONT):
            if number == signal.SIGCHLD:
                reap_children()
            else:
                if number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
                    self.restarting = False
                jobs.on_signal(number)

    @property
    def is_watched(self) -> bool:
        return bool(self._services and self._services.queue.watchers)

    def wind_down(self) -> None:
        """End what the command left running, and call the exit hooks. It acts only once."""
        if self._wound_down:
            return
        self._wound_down = True
        continue_helpers(self.launched.pid, self.launched.init_pid)
        os.close(self.launched.reaper)
        try:
            os.waitpid(self.launched.pid, 0)
        except ChildProcessError:
            pass
        self._jobs.on_command_ended()
        late = self.plan.backend.finish()
        if self.policy.sandboxed:
            late += self.arrivals.check()
        self.notices.repeat(late)
        for hook in self.plan.at_exit:
            hook(self)

    def _finish(self) -> None:
        self.wind_down()
        for service in self._services.listening() if self._services else ():
            lines = service.close()
            for line in [] if self.was_watched or self.restarting else lines:
                say(line)
        outcome = visible(self._failure or f"status {self._jobs.logged_status(self.status)}")
        if self.status is None and not self._failure:
            outcome = "not started"
        self.record("exited", command_summary(self.command), outcome)
