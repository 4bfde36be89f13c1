"""What opening a path in a live sandbox has in common, for reading and for writing."""

import asyncio
import os
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

from enclave_tui.base.paths import MAX_PATH
from enclave_tui.decision.kinds import PathAccess
from enclave_tui.protocol.wire import check_strings
from enclave_tui.run.granting import grant
from enclave_tui.run.services import Service

# Each change builds on the Policy that the one before it left.
_ONE_AT_A_TIME = asyncio.Lock()


class Widening(Service, ABC):
    @abstractmethod
    def confirmed(self, path: str, confirmed: bool) -> PathAccess:
        """Check a path that the user has named, and that they have accepted any danger."""

    @abstractmethod
    async def ask(self, path: str) -> None:
        """Ask the user for a path that the sandbox wants, and open it if they agree."""

    @abstractmethod
    async def apply(self, subject: PathAccess) -> None:
        """Change the Policy and the sandbox."""

    async def control(self, message: dict[str, Any]) -> dict[str, Any]:
        if not self.run.policy.sandboxed:
            return {"outcome": "widened"}
        subject = self.confirmed(str(message["path"]), message["confirmed"])
        always, restart = bool(message["always"]), message.get("restart") is True
        widen = partial(self.widen, subject)
        outcome = await grant(self.services, subject, widen, always=always, restart=restart)
        return {"outcome": outcome}

    async def query(self, message: dict[str, Any]) -> dict[str, Any]:
        match message:
            case {"path": str(path)} if path[:1] == "/" and len(path) < MAX_PATH:
                check_strings([path])
                await self.ask(os.path.normpath(path))
                return {}
        return await super().query(message)

    async def widen(self, subject: PathAccess) -> None:
        for service in self.services.listening():
            service.on_granting(subject)
        # A requester that goes away must not leave the sandbox and the policy apart.
        await asyncio.shield(self._apply_alone(subject))
        self.queue.reconsider()
        for service in self.services.listening("widened"):
            service.on_policy_changed()

    async def _apply_alone(self, subject: PathAccess) -> None:
        async with _ONE_AT_A_TIME:
            await self.apply(subject)
