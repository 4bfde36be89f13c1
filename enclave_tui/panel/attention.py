"""Calls a user who is looking at another window: its title, and the bell."""

import time
from typing import Any

from textual.app import App

from enclave_tui.base.text import visible
from enclave_tui.widgets.textual_internals import write_to_terminal

BELL_SECONDS = 3
_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;0t", "\x1b[23;0t"


class Attention:
    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._title = ""
        self._rang_at = float("-inf")

    def set_title(self, title: str) -> None:
        if title != self._title:
            write_to_terminal(self._app, "" if self._title else _SAVE_TITLE)
            self._title = title
            self.repeat_title()

    def repeat_title(self) -> None:
        if self._title:
            write_to_terminal(self._app, f"\x1b]2;{visible(self._title)}\x1b\\")

    def restore_title(self) -> None:
        if self._title:
            # A terminal that keeps no stack of titles falls back to its own on an empty one.
            write_to_terminal(self._app, f"\x1b]2;\x1b\\{_RESTORE_TITLE}")
            self._title = ""

    def ring(self) -> None:
        if time.monotonic() - self._rang_at >= BELL_SECONDS:
            self._rang_at = time.monotonic()
            self._app.bell()
