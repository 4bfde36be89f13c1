"""The parts of a run that are loaded only when something needs them."""

import asyncio
from collections.abc import Coroutine
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from enclave_tui.protocol.wire import BadRequest
from enclave_tui.run.queue import RequestQueue
from enclave_tui.run.supervisor import Run

if TYPE_CHECKING:
    from enclave_tui.services.blocked import Blocked
    from enclave_tui.services.commands.service import Review
    from enclave_tui.services.network.service import Network
    from enclave_tui.services.ports.service import Ports
    from enclave_tui.services.writes import Writes

# Each has a class of the same name.
_MODULES = {
    "blocked": "services.blocked",
    "network": "services.network.service",
    "ports": "services.ports.service",
    "review": "services.commands.service",
    "writes": "services.writes",
}


class Service:
    def __init__(self, services: "Services") -> None:
        self.services, self.run, self.queue = services, services.run, services.queue

    async def control(self, message: dict[str, Any]) -> dict[str, Any]:
        """From the user. `message["op"]` is "service.verb"."""
        raise ValueError(message)

    async def query(self, message: dict[str, Any]) -> dict[str, Any]:
        """From the sandbox, so untrusted. `message["query"]` is "service.verb"."""
        raise BadRequest("there is no such query.")

    async def serve(self, descriptor: int, label: str) -> None:
        """Takes over one of `run.handed`, once it has something to read."""

    async def watched(self) -> None:
        """Runs for as long as some panel is attached."""

    def snapshot(self) -> object | None:
        """For a panel that has just attached."""
        return None

    def update(self, data: object) -> None:
        self.queue.publish(self.as_update(data))

    def as_update(self, data: object) -> dict[str, Any]:
        return {"update": type(self).__name__.lower(), "data": data}

    def close(self) -> None:
        """The command has ended, and so has the event loop. The log is still open."""


class Services:
    def __init__(self, run: Run) -> None:
        self.run, self.queue = run, RequestQueue(run)
        self.loaded: dict[str, Service] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._polling: list[asyncio.Task[None]] | None = None

    @property
    def blocked(self) -> "Blocked":
        return cast("Blocked", self.named("blocked"))

    @property
    def network(self) -> "Network":
        return cast("Network", self.named("network"))

    @property
    def ports(self) -> "Ports":
        return cast("Ports", self.named("ports"))

    @property
    def review(self) -> "Review":
        return cast("Review", self.named("review"))

    @property
    def writes(self) -> "Writes":
        return cast("Writes", self.named("writes"))

    def named(self, name: str) -> Service:
        if name not in self.loaded:
            if name not in _MODULES:
                raise BadRequest("there is no such query.")
            module = import_module(f"enclave_tui.{_MODULES[name]}")
            self.loaded[name] = service = getattr(module, name.capitalize())(self)
            if self._polling is not None:
                self._polling.append(self.spawn(service.watched()))
        return self.loaded[name]

    def spawn(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def snapshots(self) -> list[dict[str, Any]]:
        taken = ((service, service.snapshot()) for service in self.loaded.values())
        return [service.as_update(data) for service, data in taken if data is not None]

    def on_watchers_changed(self) -> None:
        if self.queue.watchers and self._polling is None:
            self._polling = [self.spawn(each.watched()) for each in self.loaded.values()]
            if self.run.launched.init_pid and self.run.policy.network != "open":
                # After the panel has been told what is waiting.
                asyncio.get_running_loop().call_later(0.1, self.named, "ports")
        elif not self.queue.watchers and self._polling is not None:
            for task in self._polling:
                task.cancel()
            self._polling = None

    def close(self) -> list[str]:
        """Returns the closing lines on what was blocked."""
        for service in list(self.loaded.values()):
            service.close()
        return self.blocked.summary() if "blocked" in self.loaded else []
