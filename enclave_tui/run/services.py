"""The interface of a service, and the loader that imports each when it is first needed."""

import asyncio
import socket
from collections.abc import Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from importlib import import_module
from typing import Any

from enclave_tui.decision.kinds import HostCommand
from enclave_tui.decision.subject import Subject
from enclave_tui.protocol.log import Entry
from enclave_tui.protocol.wire import BadRequest
from enclave_tui.run.plan import Event
from enclave_tui.run.queue import RequestQueue
from enclave_tui.run.supervisor import Run


class Service:
    """An optional part of a run. Services hear of each other only through the `on_` methods."""

    def __init__(self, name: str, services: "Services") -> None:
        self.name, self.services = name, services
        self.run, self.queue = services.run, services.queue

    async def control(self, message: dict[str, Any]) -> dict[str, Any]:
        """Answer the user's message, whose `op` is "name.verb"."""
        raise ValueError(message)

    async def query(self, message: dict[str, Any]) -> dict[str, Any]:
        """Answer the sandbox's untrusted message, whose `query` is "name.verb"."""
        raise BadRequest("there is no such query.")

    async def attach(self, message: dict[str, Any], connection: socket.socket) -> None:
        """Take over a connection from the sandbox, whose message's `attach` is this name."""
        raise BadRequest("there is no such query.")

    async def serve(self, descriptor: int, label: str) -> None:
        """Take over one of the plan's sockets, once it has something to read."""

    async def watched(self) -> None:
        """Do the work that lasts for as long as some panel is attached."""

    def snapshot(self) -> object | None:
        """Return the state to send to a panel that has just attached."""
        return None

    def update(self, data: object) -> None:
        self.queue.publish({"update": self.name, "data": data})

    def advice(self, output: str) -> list[str]:
        """Explain to an agent the refusals that a command's output points to."""
        return []

    async def on_host_command(self, command: HostCommand) -> bool:
        """Return whether this service has allowed it, in the place of the usual decision."""
        return False

    async def before_command(self, line: str) -> None:
        """Hold a hooked agent's command line back for a moment, once it has passed review."""

    def around_host_command(self, command: HostCommand) -> AbstractAsyncContextManager[None]:
        """Return a context to be in while an allowed host command runs."""
        return nullcontext()

    def on_messages(self, messages: Sequence[tuple[Any, ...]]) -> None:
        """Take messages from this service's own helper process."""

    def on_refused(self, operation: str, target: str, rule: str, advice: str = "") -> None:
        """Hear that the run has refused something. `advice` is given when no grant would help."""

    def on_asked(self, summary: str) -> None:
        """Hear that a pane's request has begun to wait. Its summary is from the log."""

    def on_granting(self, subject: Subject) -> None:
        """Hear that the user has allowed something, before that takes effect."""

    def on_granted(self, subject: Subject) -> None:
        """Hear that a grant now covers something."""

    async def on_git_login(self, host: str, port: int) -> None:
        """Hear that git is about to try a server again, with the placeholder for a login."""

    def on_revoked(self) -> None:
        """Hear that a grant is gone."""

    def on_policy_changed(self) -> None:
        """Hear that `run.policy` is a new one."""

    def on_ended(self) -> None:
        """Hear that the command has ended, while the panels are still attached."""

    def close(self) -> list[str]:
        """Clean up after the event loop. Returns closing lines for a run that no panel saw."""
        return []


class Services:
    def __init__(self, run: Run) -> None:
        self.run, self.queue = run, RequestQueue(run)
        run.log.on_entry = self._on_entry
        self._loaded: dict[str, Service] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._polling: list[asyncio.Task[None]] | None = None

    def _on_entry(self, entry: Entry) -> None:
        self.queue.publish({"logged": entry._asdict()})
        if entry.event == "asked" and self.run.pane:
            self.named("status").on_asked(entry.summary)

    def named(self, name: str) -> Service:
        if name not in self._loaded:
            if name not in self.run.registry:
                raise BadRequest("there is no such query.")
            module, _, kind = self.run.registry[name].location.partition(":")
            self._loaded[name] = service = getattr(import_module(module), kind)(name, self)
            if self._polling is not None:
                self._polling.append(self.spawn(service.watched()))
        return self._loaded[name]

    def listening(self, event: Event | None = None) -> list[Service]:
        """Return the loaded services, after loading those that subscribe to the event."""
        for subscribed, name in self.run.plan.subscriptions:
            if subscribed == event:
                self.named(name)
        return list(self._loaded.values())

    def spawn(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def snapshots(self) -> list[dict[str, Any]]:
        taken = ((service.name, service.snapshot()) for service in self.listening())
        return [{"update": name, "data": data} for name, data in taken if data is not None]

    def on_watchers_changed(self) -> None:
        if self.queue.watchers and self._polling is None:
            self._polling = [self.spawn(each.watched()) for each in self.listening()]
            # The panel is first told what is waiting.
            asyncio.get_running_loop().call_later(0.1, self.listening, "watched")
        elif not self.queue.watchers and self._polling is not None:
            for task in self._polling:
                task.cancel()
            self._polling = None
