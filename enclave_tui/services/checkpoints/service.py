"""Takes a checkpoint before a command, and keeps the panels up to date."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from enclave_tui.base.text import command_summary
from enclave_tui.decision.kinds import HostCommand
from enclave_tui.run.services import Service, Services
from enclave_tui.services.checkpoints.launch import Recorder

_MAX_LABEL = 1000


class Checkpoints(Service):
    """Asks the helper for checkpoints during a run.

    Its updates hold the IDs `first` and `latest`, and the fields of a `changes.Summary`.
    """

    def __init__(self, name: str, services: Services) -> None:
        super().__init__(name, services)
        self._recorder: Recorder | None = self.run.plan.prepared.get(name)
        # With many requests at once, the run and its helper could each wait for the other to read.
        self._one_at_a_time = asyncio.Lock()
        if self._recorder:
            self._recorder.on_state = lambda: self.update(self.snapshot())
            self._recorder.on_state()

    def snapshot(self) -> dict[str, Any] | None:
        return (self._recorder and self._recorder.state) or None

    async def before_command(self, line: str) -> None:
        from enclave_tui.guard.read_only_lines import only_reads

        if not only_reads(line):
            await asyncio.shield(self._take("command", line))

    @asynccontextmanager
    async def around_host_command(self, command: HostCommand) -> AsyncIterator[None]:
        await asyncio.shield(self._take("host", command_summary(command.argv)))
        yield

    async def _take(self, kind: str, label: str) -> None:
        async with self._one_at_a_time:
            if self._recorder and self._recorder.is_working:
                taken = asyncio.Event()
                self._recorder.ask(kind, label[:_MAX_LABEL], taken.set)
                await taken.wait()
