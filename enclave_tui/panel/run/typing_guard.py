"""Keeps what is typed for the command, just before or after it runs, from acting on the panel."""

import math

from textual import events

from enclave_tui.widgets.terminal import TerminalPane

_TYPING_SECONDS = 0.35


class TypingGuard:
    def __init__(self, pane: TerminalPane) -> None:
        self._pane = pane
        self._typed_ahead: list[events.Key] | None = None
        self._typed_at = -math.inf

    def expect_start(self) -> None:
        self._typed_ahead = self._typed_ahead or []

    def release(self) -> None:
        """Hands what was typed ahead to the command, if one did start."""
        keys, self._typed_ahead = self._typed_ahead or [], None
        if self._pane.running:
            for key in keys:
                self._pane.on_key(key)

    def holds_back(self, key: events.Key) -> bool:
        pane = self._pane
        if self._typed_ahead is not None:
            if not pane.screen.is_active:
                self._typed_ahead.clear()  # A question came in between.
            elif key.is_printable or key.key in ("enter", "backspace"):
                self._typed_ahead.append(key)
                return True
        typed = key.is_printable and pane.app.focused is pane
        goes_on = key.time - self._typed_at < _TYPING_SECONDS
        self._typed_at = key.time if typed and (pane.running or goes_on) else -math.inf
        return typed and goes_on and not pane.running
