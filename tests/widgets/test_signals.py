"""Signals reach the event loop however busy it is."""

import asyncio
import signal

import pytest
from support import PATIENCE

from enclave_tui.widgets.signals import call_on_signal


# Python reports the byte that it couldn't write to the full socket.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
async def test_a_signal_arrives_when_the_loop_s_socket_is_full():
    loop, arrived = asyncio.get_running_loop(), asyncio.Event()
    call_on_signal(signal.SIGUSR1, arrived.set)
    # Each key that the input thread hands over does this.
    for _ in range(20_000):
        loop.call_soon_threadsafe(int)
    signal.raise_signal(signal.SIGUSR1)
    assert not arrived.is_set()
    async with asyncio.timeout(PATIENCE):
        await arrived.wait()
