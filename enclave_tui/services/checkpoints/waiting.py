"""Shows the progress of a slow checkpoint, and asks what to do without one."""

import os
import select
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from signal import SIGHUP, SIGINT, SIGQUIT, SIGTERM
from typing import Any

from enclave_tui.base.errors import EnclaveError
from enclave_tui.process.channel import receive
from enclave_tui.run.notices import say
from enclave_tui.services.checkpoints.launch import Recorder

_ENDING = {SIGHUP, SIGINT, SIGQUIT, SIGTERM}
_FIX = "Fix: remove the cause, or start without one: --set checkpoints.enabled=false"


def _has_terminal() -> bool:
    try:
        return os.isatty(2) and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


@contextmanager
def _single_keys() -> Iterator[list[int]]:
    """Gives the descriptors to read keys from. What was typed before is no answer."""
    if not _has_terminal():
        yield []
        return
    usual, single = termios.tcgetattr(0), termios.tcgetattr(0)
    single[3] &= ~(termios.ICANON | termios.ECHO)
    single[6][termios.VMIN], single[6][termios.VTIME] = 1, 0
    termios.tcsetattr(0, termios.TCSAFLUSH, single)
    try:
        yield [0]
    finally:
        _show("")
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, usual)


def _show(text: str) -> None:
    if _has_terminal():
        os.write(2, f"\r\x1b[K{text}".encode())


def _wait(sources: list[int], signals: int) -> list[int]:
    ready = select.select([*sources, signals], [], [])[0]
    if signals in ready and _ENDING.intersection(os.read(signals, 256)):
        raise KeyboardInterrupt
    return ready


def await_first(
    recorder: Recorder, signals: int, message: tuple[Any, ...]
) -> tuple[Any, ...] | None:
    """Returns the helper's "ready", or None if the user goes on without a checkpoint."""
    try:
        with _single_keys() as keys:
            while message[:1] == ("progress",):
                _, done, total = message
                share = (
                    f": {min(99, 100 * done // total)}% of {total / 1e6:,.0f} MB" if total else ""
                )
                _show(f"enclave: taking a checkpoint{share}. Press s to skip it.")
                ready = _wait([recorder.channel, *keys], signals)
                if 0 in ready and os.read(0, 1) in (b"s", b"S"):
                    break
                if recorder.channel in ready:
                    message = receive(recorder.channel)
    except KeyboardInterrupt:
        recorder.abandon()
        raise
    if message[:1] == ("ready",):
        return message
    recorder.abandon()
    if message[:1] == ("progress",):
        say("The checkpoint was skipped, so this run can't be undone.")
        return None
    problem = f"No checkpoint could be taken: {message[1] if message else 'its process has ended'}."
    if not _has_terminal():
        raise EnclaveError(f"{problem} Nothing was started.\n{_FIX}")
    say(problem)
    with _single_keys() as keys:
        _show("Start anyway, with no way to undo? [y/N] ")
        while 0 not in _wait(keys, signals):
            pass
        if os.read(0, 1) in (b"y", b"Y"):
            return None
    raise EnclaveError(f"Nothing was started.\n{_FIX}")


def await_last(recorder: Recorder, signals: int) -> bool:
    """Waits for the helper's next message. Returns False if the user doesn't want to."""
    _show("enclave: taking the last checkpoint. Ctrl-C leaves it to finish by itself.")
    try:
        while recorder.channel not in _wait([recorder.channel], signals):
            pass
    except KeyboardInterrupt:
        return False
    finally:
        _show("")
    return True
