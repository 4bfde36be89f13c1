"""What a run tells its user, on the terminal when no panel is there to show it."""

import os
import sys
from collections.abc import Callable, Iterable

from enclave_tui.base.fast_imports import signal
from enclave_tui.base.text import visible_lines
from enclave_tui.protocol.log import Log

MAX_NOTICES = 200
_TOO_MANY = f"More than {MAX_NOTICES} protected paths appeared. Check the whole workspace."


class Notices:
    def __init__(self, log: Log, is_watched: Callable[[], bool]) -> None:
        self._log, self._is_watched = log, is_watched
        self._given: list[str] = []

    def give(self, text: str) -> None:
        if len(self._given) >= MAX_NOTICES:
            text = _TOO_MANY
        if text not in self._given:
            self._given.append(text)
            self._log.write("notice", text)
            if not self._is_watched():
                say(text)

    def repeat(self, late: Iterable[str]) -> None:
        """Say them all again at exit, because a full-screen program will have drawn over them."""
        for text in self._given:
            say(text)
        self.add_late(late)

    def add_late(self, late: Iterable[str]) -> None:
        """Say what was only learned at exit."""
        for text in late:
            text = _TOO_MANY if len(self._given) >= MAX_NOTICES else text
            if text not in self._given:
                self._given.append(text)
                self._log.write("notice", text)
                say(text)


def say(text: str) -> None:
    # The command may have the terminal in raw mode, where a newline alone doesn't return.
    ending = "\r\n" if os.isatty(2) else "\n"
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
    try:
        print(f"enclave: {visible_lines(text)}", end=ending, file=sys.stderr, flush=True)
    except OSError:
        pass  # It is in the log as well.
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
