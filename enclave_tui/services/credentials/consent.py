"""Decides whether a credential may be used, by the grants or by asking."""

import asyncio
import time
from collections import Counter
from collections.abc import Coroutine
from typing import Any

from enclave_tui.base.recent import Recent
from enclave_tui.decision.credential import ONCE_SECONDS, CredentialUse
from enclave_tui.decision.decision import Decision, decide
from enclave_tui.process.waiting import stop
from enclave_tui.run.queue import Denied, RequestQueue
from enclave_tui.services.credentials.call import Call
from enclave_tui.services.network.gate import DENIAL_SECONDS

_KEPT = 256


class Consent:
    def __init__(self, queue: RequestQueue) -> None:
        self._queue = queue
        # The requests of one command share a question about a login, and its answer.
        self._questions: dict[CredentialUse, asyncio.Task[None]] = {}
        self._waiters: Counter[CredentialUse] = Counter()
        self._allowed_until: Recent[CredentialUse, float] = Recent(_KEPT)
        self._denials: Recent[CredentialUse, tuple[float, str]] = Recent(_KEPT)

    def has_login(self, use: CredentialUse) -> bool:
        return time.monotonic() < self._allowed_until.get(use, 0) or self._queue.has_grant(use)

    async def login(self, call: Call | None, use: CredentialUse) -> None:
        """Waits until a login may be used, or the call's client leaves. Raises Denied."""
        until, refusal = self._denials.get(use, (0, ""))
        if self.has_login(use):
            return
        if time.monotonic() < until:
            raise Denied(refusal)
        if use not in self._questions:
            self._questions[use] = asyncio.create_task(self._ask_for_login(use))
        question = self._questions[use]
        self._waiters[use] += 1
        try:
            await (while_connected(call, _shared(question)) if call else _shared(question))
        finally:
            self._waiters[use] -= 1
            if not self._waiters[use]:
                del self._waiters[use], self._questions[use]
                question.cancel()

    async def write(self, call: Call, use: CredentialUse, writes: str) -> None:
        """Waits until one write may be sent. Raises Denied."""
        fix = f'set writes = "allow" in {use.name}' if use.name.startswith("credentials.") else ""
        if writes == "deny":
            decision = Decision("deny", f'{use.name} has writes = "deny"', fix)
        else:
            decision = Decision("ask", "it may change something with your credential", fix)
        await while_connected(call, self._settle(use, decision))

    async def _ask_for_login(self, use: CredentialUse) -> None:
        try:
            choice = await self._settle(use, Decision("ask", "the server asks for your login"))
        except Denied as refusal:
            self._denials[use] = time.monotonic() + DENIAL_SECONDS, str(refusal)
            raise
        if choice == "once" and not self._queue.has_grant(use):
            self._allowed_until[use] = time.monotonic() + ONCE_SECONDS

    async def _settle(self, use: CredentialUse, otherwise: Decision) -> str:
        def decision() -> Decision:
            grants = (g for g in self._queue.grants() if g.subject.identity() == use.identity())
            denied = otherwise if otherwise.verdict == "deny" else None
            return decide(denied, next(grants, None), None, otherwise)

        try:
            return (await self._queue.settle(use, decision(), again=decision)).choice
        except Denied as refusal:
            raise Denied(f"{use.summary()} was {refusal}", refusal.by) from None


async def _shared(question: "asyncio.Task[None]") -> None:
    await asyncio.shield(question)


async def while_connected(call: Call, work: Coroutine[Any, Any, object]) -> None:
    """Does the work, but withdraws it with a ConnectionError if the client leaves first."""
    working, left = asyncio.create_task(work), asyncio.create_task(call.client.closed())
    try:
        await asyncio.wait([working, left], return_when=asyncio.FIRST_COMPLETED)
    finally:
        await stop(working, left)
    if working.cancelled():
        raise ConnectionError("the client has left")
    working.result()
