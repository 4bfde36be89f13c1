"""The search for new ports slows down while the run's terminal is silent."""

import asyncio
import os
import sys

import pytest

from enclave_tui.services.ports.pace import paced


@pytest.mark.skipif(sys.platform != "linux", reason="only there has a sandbox ports of its own")
async def test_output_brings_the_quick_pace_back():
    master, slave = os.openpty()
    turns = paced(0, 600, [slave])
    for _ in range(7):
        await anext(turns)
    waiting = asyncio.ensure_future(anext(turns))
    assert not (await asyncio.wait([waiting], timeout=0.1))[0]
    os.write(slave, b"listening")
    os.read(master, 100)
    async with asyncio.timeout(30):
        await waiting
        for _ in range(5):
            await anext(turns)
    await turns.aclose()
    os.close(master)
    os.close(slave)
