"""Resolves names in a helper process, because that blocks and the run may have no threads."""

import asyncio
import os
import sys
import time

from enclave_tui.base.recent import Recent
from enclave_tui.base.system import SYSTEM
from enclave_tui.process.channel import receive, send
from enclave_tui.process.forks import fork_quiet_helper
from enclave_tui.sandbox.prepare import isolated_python
from enclave_tui.services.network import resolver_helper

CACHE_SECONDS = 30
_MAX_CACHED = 1000
# On macOS the system's libraries may crash in a fork, so it takes a new interpreter.
_FORK_CAN_RESOLVE = SYSTEM == "linux"


class Resolver:
    def __init__(self) -> None:
        self._channel: int | None = None
        self._pending: dict[str, asyncio.Future[resolver_helper.Found]] = {}
        self._cache: Recent[str, tuple[float, list[str]]] = Recent(_MAX_CACHED)

    async def __call__(self, name: str) -> list[str]:
        """Returns a name's addresses. Raises OSError when it has none."""
        expires, addresses = self._cache.get(name, (0, []))
        if time.monotonic() < expires:
            return addresses
        if name not in self._pending:
            send(self._helper(), name)
            self._pending[name] = asyncio.get_running_loop().create_future()
        found = await asyncio.shield(self._pending[name])
        if isinstance(found, str):
            raise OSError(found)
        return found

    def _helper(self) -> int:
        if self._channel is None:
            self._channel = fork_quiet_helper(_become_helper)
            asyncio.get_running_loop().add_reader(self._channel, self._on_reply, self._channel)
        return self._channel

    def _on_reply(self, channel: int) -> None:
        if not (reply := receive(channel)):
            asyncio.get_running_loop().remove_reader(channel)
            self.close()
            while self._pending:
                self._pending.popitem()[1].set_result("the resolver was killed")
            return
        name, found = reply
        self._pending.pop(name).set_result(found)
        if isinstance(found, list):
            self._cache[name] = (time.monotonic() + CACHE_SECONDS, found)

    def close(self) -> None:
        """Ends the helper by closing its channel, as also happens when the run is killed."""
        if self._channel is not None:
            os.close(self._channel)
            self._channel = None


def _become_helper(channel: int) -> None:
    if _FORK_CAN_RESOLVE:
        resolver_helper.main(channel)
    else:
        os.dup2(channel, 0)
        os.execv(sys.executable, isolated_python(resolver_helper.__name__))
