"""Makes one more place writable in a live sandbox."""

import asyncio
import os
from functools import partial
from typing import Any

from enclave_tui.base.paths import MAX_PATH
from enclave_tui.decision.allowing import confirmed_write, decide_write
from enclave_tui.decision.grants import new_grant
from enclave_tui.decision.kinds import Write
from enclave_tui.policy.rules import Access
from enclave_tui.policy.widening import danger_if_real, danger_of, refuse_links, widened
from enclave_tui.protocol.wire import check_strings
from enclave_tui.run.granting import grant, grant_as_answered
from enclave_tui.run.services import Service, Services


class Writes(Service):
    def __init__(self, name: str, services: Services) -> None:
        super().__init__(name, services)
        self._one_at_a_time = asyncio.Lock()

    async def control(self, message: dict[str, Any]) -> dict[str, Any]:
        if not self.run.policy.sandboxed:
            return {"outcome": "widened"}
        write = confirmed_write(self.run.policy, str(message["path"]), message["confirmed"])
        always, restart = bool(message["always"]), message.get("restart") is True
        widen = partial(self._widen, write)
        outcome = await grant(self.services, write, widen, always=always, restart=restart)
        return {"outcome": outcome}

    async def query(self, message: dict[str, Any]) -> dict[str, Any]:
        match message:
            case {"path": str(path)} if path[:1] == "/" and len(path) < MAX_PATH:
                check_strings([path])
                await self._ask(os.path.normpath(path))
                return {}
        return await super().query(message)

    async def _ask(self, path: str) -> None:
        run = self.run
        write = Write(path, danger_if_real(run.policy, path))
        # Until the user agrees, the sandbox must not learn which hidden names are links.
        if run.policy.access(path) is not Access.HIDDEN:
            refuse_links(path)
        if (decision := decide_write(run.policy, path)).verdict == "allow":
            return
        answer = await self.queue.settle(
            write,
            decision,
            again=lambda: decide_write(run.policy, path),
            needs_restart=bool(run.plan.backend.restart_cause(run.policy, path)),
        )
        refuse_links(path)
        await grant_as_answered(self.services, write, partial(self._widen, write), answer)

    async def _widen(self, write: Write) -> None:
        for service in self.services.listening():
            service.on_granting(write)
        # A requester that goes away must not leave the sandbox and the policy apart.
        await asyncio.shield(self._widen_alone(write.path))
        self.queue.reconsider()
        for service in self.services.listening():
            service.on_policy_changed()

    async def _widen_alone(self, path: str) -> None:
        async with self._one_at_a_time:
            before = self.run.policy
            danger = danger_of(before, path)
            if before.access(path) is Access.WRITE:
                return
            after = widened(before, path)
            # Once adopted, decisions take the path for writable, even if its mount then fails.
            await self.run.plan.backend.widen(before, after, path, lambda: self.run.adopt(after))
            if not self.queue.has_grant(Write(path)):
                # The mount is what allows it. This lists the path, and hands it to a restart.
                self.queue.remember(new_grant("run", Write(path, danger)))
