"""Tells git's and gh's connections from the rest, since only they trust a root made after launch.

Any program can claim to be one of them. That gets it no secret without a grant.
"""

import asyncio
import re
import time

import h11

from enclave_tui.policy.policy import Policy
from enclave_tui.services.network import heads
from enclave_tui.services.network.heads import Destination
from enclave_tui.services.network.launch import credential
from enclave_tui.services.network.traffic import Tally

_GIT = re.compile(rb"git/\d\S*( \(Apple Git-[\d.]+\))?")
# A handshake and a refusal take far less. A tunnel that has carried more is left alone.
_SMALL_BYTES = 64 << 10
_QUIET_SECONDS = 0.5


def gh_login(policy: Policy) -> str:
    """Returns the `user:password` by which the proxy knows gh."""
    return f"gh:{credential(policy).partition(':')[2] or 'inside'}"


def is_git(request: h11.Request) -> bool:
    return bool(_GIT.fullmatch(heads.header(request, b"user-agent")))


class GitTunnel:
    """Counts a tunnel's traffic, to tell one that was refused from one that is fetching."""

    def __init__(self, to: Destination, tally: Tally) -> None:
        self.to, self._tally = to, tally
        self._size, self._last = 0, time.monotonic()

    def add(self, sent: int = 0, received: int = 0) -> None:
        self._tally.add(sent, received)
        self._size, self._last = self._size + sent + received, time.monotonic()

    async def falls_idle(self) -> bool:
        """Waits a moment to see. Git opens another tunnel when it finds an idle one closed."""
        for _ in range(4):
            if self._size > _SMALL_BYTES:
                break
            if (left := self._last + _QUIET_SECONDS - time.monotonic()) <= 0:
                return True
            await asyncio.sleep(left)
        return False
