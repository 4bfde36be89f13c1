"""Paces a poll by whether anything is written to the run's terminal."""

import asyncio
import select
import sys
from collections.abc import AsyncIterator
from contextlib import suppress

from enclave_tui.process.waiting import ready

# A server may take a few turns to start after the last that is printed.
_TURNS_AFTER_OUTPUT = 6


async def paced(seconds: float, silent_seconds: float, terminals: list[int]) -> AsyncIterator[None]:
    """Yield at the first interval, and at the second for as long as the terminals are silent."""
    if sys.platform != "linux":
        raise NotImplementedError("Only on Linux has a sandbox ports of its own.")
    with select.epoll() as output:
        for terminal in terminals:
            # A terminal wakes its writers each time that its other end takes output.
            output.register(terminal, select.EPOLLOUT | select.EPOLLET)
        turns = 0
        while True:
            yield
            turns = _TURNS_AFTER_OUTPUT if output.poll(0) or not terminals else turns - 1
            if turns > 0:
                await asyncio.sleep(seconds)
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(silent_seconds):
                        await ready(output.fileno())
