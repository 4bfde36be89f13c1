"""The mouse in the pane: reported to a program that wants it, else scrolling and selecting."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Callable
from typing import TYPE_CHECKING

from textual import events
from textual.timer import Timer
from textual.widget import Widget

from enclave_tui.base.system import SYSTEM
from enclave_tui.terminal.keys import ALT, CTRL, Keystroke

if TYPE_CHECKING:
    from enclave_tui.terminal.emulator import Emulator
    from enclave_tui.terminal.encoder import MouseAction
    from enclave_tui.terminal.selection import Unit

WHEEL_ROWS = 3
_LEFT_BUTTON = 1
_WHEEL_UP, _WHEEL_DOWN = 4, 5
_WHEEL_BUTTONS = {
    events.MouseScrollUp: _WHEEL_UP,
    events.MouseScrollDown: _WHEEL_DOWN,
    events.MouseScrollLeft: 6,
    events.MouseScrollRight: 7,
}
_UNITS: tuple[Unit, ...] = ("cell", "word", "line")


def _copy_on_desktop(text: str) -> None:
    """Copy with the desktop's tool, as Terminal.app and GNOME Terminal ignore the sequence."""
    for available, command in (
        (SYSTEM == "darwin", ["pbcopy"]),
        ("WAYLAND_DISPLAY" in os.environ, ["wl-copy"]),
        ("DISPLAY" in os.environ, ["xclip", "-selection", "clipboard"]),
    ):
        if available and shutil.which(command[0]):
            quiet = subprocess.DEVNULL
            subprocess.run(command, input=text.encode(), stdout=quiet, stderr=quiet, timeout=5)
            return


class Mouse:
    def __init__(
        self,
        pane: Widget,
        emulator: Emulator,
        send: Callable[[bytes], None],
        repaint: Callable[[], None],
    ) -> None:
        self._pane, self._emulator, self._send, self._repaint = pane, emulator, send, repaint
        self._pointer = (0, 0)
        self._last_press = (0.0, (0, 0))
        self._clicks = 0
        self._reporting_drag = False
        self._autoscroll: Timer | None = None
        """Runs for as long as a selection is being dragged."""

    def handle(self, event: events.MouseEvent, running: bool) -> None:
        corner = self._pane.content_region.offset
        before = self._pointer
        self._pointer = event.screen_x - corner.x, event.screen_y - corner.y
        moved = before != self._pointer  # Some terminals report every pixel.
        inside = self._pointer == self._cell
        report = running and self._emulator.wants_mouse and not event.shift
        if wheel := _WHEEL_BUTTONS.get(type(event)):
            self._turn_wheel(event, wheel, running, report)
        elif isinstance(event, events.MouseDown) and inside:
            if report:
                self._reporting_drag = True
                self._pane.capture_mouse()
                self._report(event, "press", event.button)
            elif event.button == _LEFT_BUTTON:
                self._begin_selection(event.time)
        elif isinstance(event, events.MouseMove) and moved:
            if self._autoscroll:
                self._extend_selection()
            elif self._reporting_drag or (report and inside):
                self._report(event, "motion", event.button)
        elif isinstance(event, events.MouseUp):
            if self._autoscroll:
                self._copy()
            elif self._reporting_drag:
                self._report(event, "release", event.button)
            self.end_drag()

    def end_drag(self) -> None:
        if self._autoscroll:
            self._autoscroll.stop()
        self._autoscroll, self._reporting_drag = None, False
        self._pane.release_mouse()

    @property
    def _cell(self) -> tuple[int, int]:
        return self._emulator.clamp(*self._pointer)

    def _report(self, event: events.MouseEvent, action: MouseAction, button: int) -> None:
        modifiers = (ALT if event.meta else 0) | (CTRL if event.ctrl else 0)
        self._send(self._emulator.encoder.mouse(action, button, *self._cell, modifiers))

    def _turn_wheel(
        self, event: events.MouseEvent, button: int, running: bool, report: bool
    ) -> None:
        if report:
            self._report(event, "press", button)
        elif button in (_WHEEL_UP, _WHEEL_DOWN):
            if running and self._emulator.wants_wheel_as_arrows:
                arrow = Keystroke("up" if button == _WHEEL_UP else "down")
                self._send(self._emulator.encoder.key(arrow) * WHEEL_ROWS)
            else:
                self._emulator.scroll(-WHEEL_ROWS if button == _WHEEL_UP else WHEEL_ROWS)
                if self._autoscroll:
                    self._extend_selection()
                self._repaint()

    def _begin_selection(self, now: float) -> None:
        then, place = self._last_press
        again = place == self._pointer and now - then <= self._pane.app.CLICK_CHAIN_TIME_THRESHOLD
        self._clicks = (self._clicks + 1) % len(_UNITS) if again else 0
        self._last_press = (now, self._pointer)
        self._emulator.selection.begin(*self._cell, _UNITS[self._clicks])
        self._pane.capture_mouse()
        self._autoscroll = self._autoscroll or self._pane.set_interval(0.05, self._scroll_past_edge)
        self._repaint()

    def _extend_selection(self) -> None:
        self._emulator.selection.extend(*self._cell)
        self._repaint()

    def _scroll_past_edge(self) -> None:
        if overshoot := self._pointer[1] - self._cell[1]:
            self._emulator.scroll(overshoot)
            self._extend_selection()

    def _copy(self) -> None:
        if not (text := self._emulator.selection.text()):
            return
        self._pane.app.copy_to_clipboard(text)
        if not self._pane.app.is_headless:
            self._pane.run_worker(lambda: _copy_on_desktop(text), thread=True, exit_on_error=False)
