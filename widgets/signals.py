"""Hands signals to the event loop."""

import asyncio
import signal
from collections.abc import Callable


def call_on_signal(number: signal.Signals, callback: Callable[[], object]) -> None:
    """Run the callback in the running loop, where no second signal can interrupt it."""
    loop = asyncio.get_running_loop()
    # This only wakes the loop. It would lose a signal once a burst of keys had filled its socket.
    loop.add_signal_handler(number, lambda: None)
    signal.signal(number, lambda *_: loop.call_soon_threadsafe(callback))
