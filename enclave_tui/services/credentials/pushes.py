"""Holds each push until a grant or the user allows it."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable

from enclave_tui.base.recent import Recent
from enclave_tui.decision.decision import Decision, by_grant
from enclave_tui.decision.grants import of_kind
from enclave_tui.decision.push import Push
from enclave_tui.run.queue import Denied, RequestQueue
from enclave_tui.services.credentials import receive_pack
from enclave_tui.services.credentials.call import BODY_SECONDS, Call, Reply
from enclave_tui.services.credentials.consent import while_connected
from enclave_tui.services.credentials.receive_pack import BadPush, Reader, Sent
from enclave_tui.services.credentials.source import KEPT_SECONDS

# No part of it can lead a server to another repository.
REPOSITORY = r"(?:/(?!\.\.?(?:/|$))(?:[\w.~@+=,-]|%20){1,255}){1,30}"
_PUSH = re.compile(rf"({REPOSITORY})/git-receive-pack", re.ASCII)
_RESULT = "application/x-git-receive-pack-result"


def pushed_repository(call: Call) -> str:
    """Returns the path of the repository that a request pushes to, if it is a push."""
    found = call.method == "POST" and _PUSH.fullmatch(call.target)
    is_typed = call.fields.get(b"content-type") == b"application/x-git-receive-pack-request"
    return found[1] if found and is_typed and b"content-encoding" not in call.fields else ""


class Pushes:
    def __init__(self, queue: RequestQueue) -> None:
        self._queue = queue
        self._defaults: Recent[str, tuple[float, str]] = Recent(256)

    async def allow(
        self, repository: str, sent: Sent, advertisement: Callable[[], Awaitable[bytes]]
    ) -> None:
        """Waits until a push may be sent. Raises Denied."""
        until, default = self._defaults.get(repository, (0, ""))
        if not default or time.monotonic() >= until:
            default = receive_pack.default_branch(await advertisement())
            self._defaults[repository] = time.monotonic() + KEPT_SECONDS, default
        refs = [update.ref for update in sent.updates]
        push = Push(repository, refs, sent.updates, sent.options, default)
        await self._queue.settle(push, self._decide(push), again=lambda: self._decide(push))

    def _decide(self, push: Push) -> Decision:
        if reason := push.why_it_always_asks():
            return Decision("ask", reason)
        granted = {
            ref: grant
            for grant, each in of_kind(self._queue.grants(), Push)
            if each.repository == push.repository
            for ref in each.refs
        }
        if all(ref in granted for ref in push.refs):
            return by_grant(granted[push.refs[0]])
        return Decision("ask", "no grant covers pushing to this branch")

    async def check(self, call: Call, path: str) -> None:
        """Holds a push over HTTPS, whose login is in its headers already. Raises Reply."""
        sent = await _read(call)
        if not sent.updates:
            # Git tries its login with an empty list before it sends a large pack.
            if await call.body_start(5) != receive_pack.FLUSH:
                raise BadPush("something follows its empty list of refs")
            return

        async def advertisement() -> bytes:
            return await call.fetch_start(f"{path}/info/refs?service=git-upload-pack")

        try:
            await while_connected(call, self.allow(call.to.authority + path, sent, advertisement))
        except Denied as refusal:
            raise Reply(200, _RESULT, receive_pack.rejection(sent, str(refusal))) from None


async def reject(call: Call, refusal: Denied) -> None:
    """Answers a push that is denied whatever it holds, so that git shows why. Raises Reply."""
    raise Reply(200, _RESULT, receive_pack.rejection(await _read(call), str(refusal)))


async def _read(call: Call) -> Sent:
    async with asyncio.timeout(BODY_SECONDS):
        return await receive_pack.read_push(Reader(call.read_ahead))
