"""Draws an emulator's screen, in as few frames as its output allows."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING

from rich.cells import cell_len
from textual.geometry import Offset, Region, Size
from textual.strip import Strip
from textual.widget import Widget

from enclave_tui.widgets.terminal_paint import Painter

if TYPE_CHECKING:
    from enclave_tui.terminal.emulator import Emulator

FRAME_SECONDS = 0.008
FLOOD_FRAME_SECONDS = 0.1
FLOOD_BYTES = 16 << 10
"""Nobody can read this much output between two frames, so frames may be rarer."""
COSTLY_FLOOD_BYTES = 2 << 10
"""The same after a costly frame, as of emoji. Such frames leave no time for more output."""
FRAME_EFFORT = 2500
"""More than a screen of highlighted code. A picture with a colour per cell takes many frames."""
BELL_SECONDS = 0.2


class TerminalView(Widget):
    DEFAULT_CSS = """
    TerminalView { width: 1fr; height: 1fr; color: $foreground; background: $background; }
    """
    ALLOW_SELECT = False  # The pane selects for itself, across its scrollback.

    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False
        # How many rows at the top something floats over, and from which column on.
        self.covered = (0, 0)
        self._emulator: Emulator | None = None
        self._painter: Painter | None = None
        self._grid = Size(80, 24)
        self._next_frame: asyncio.TimerHandle | None = None
        self._frame_time = self._bell_time = 0.0
        self._bytes_since_frame = self._bytes_at_last_check = 0
        self._was_costly = False
        self._position_label = ""

    @property
    def running(self) -> bool:
        """Whether there is a command behind the screen."""
        raise NotImplementedError

    def _ring(self) -> None:
        raise NotImplementedError

    def screen_text(self) -> str:
        """Return the text that is on the screen."""
        if self._emulator is None:
            return ""
        self._repaint_rows(self._emulator.update())
        rows = self._emulator.display.rows
        return "\n".join(rows[y].text for y in sorted(rows)).rstrip("\n")

    def _show(self, emulator: Emulator | None) -> None:
        self._emulator, self._painter, self._position_label = emulator, None, ""
        if emulator:
            self._get_painter()

    def _request_frame(self) -> None:
        if self._next_frame is None:
            self._check_in(self._frame_time + FRAME_SECONDS - time.monotonic())

    def _check_in(self, seconds: float) -> None:
        self._bytes_at_last_check = self._bytes_since_frame
        self._next_frame = asyncio.get_running_loop().call_later(seconds, self._on_frame_due)

    def _on_frame_due(self) -> None:
        self._next_frame = None
        # The end of a flood shows at once.
        enough = COSTLY_FLOOD_BYTES if self._was_costly else FLOOD_BYTES
        flooding = self._bytes_since_frame > max(enough, self._bytes_at_last_check)
        if flooding and time.monotonic() < self._frame_time + FLOOD_FRAME_SECONDS:
            self._check_in(FRAME_SECONDS)
        else:
            self._show_frame()

    def _show_frame(self) -> None:
        if (emulator := self._emulator) is None:
            return
        self._frame_time, self._bytes_since_frame = time.monotonic(), 0
        if self.size:
            began = time.thread_time()
            changed = emulator.update(FRAME_EFFORT)
            self._was_costly = time.thread_time() - began > FRAME_SECONDS / 2
            back, total = emulator.scroll_position
            label = f" ↑ {back}/{total} " if back else ""
            if label != self._position_label:
                self._position_label = label
                changed.add(0)
            self._repaint_rows(changed)
            self._slide(emulator)
            self._place_input_method()
            if emulator.display.is_behind:
                self.call_after_refresh(self._request_frame)
            elif emulator.holding:
                asyncio.get_running_loop().call_later(FLOOD_FRAME_SECONDS, self._request_frame)
        if emulator.take_bell() and self._frame_time - self._bell_time > BELL_SECONDS:
            self._bell_time = self._frame_time
            self._ring()

    def keep_clear_of(self, rows: int, from_column: int) -> None:
        if (rows, from_column) != self.covered:
            self.covered = (rows, from_column)
            self._show_frame()

    def _slide(self, emulator: Emulator) -> None:
        """Move covered text down into the blank rows below it. The grid keeps its size."""
        (covered, column), display, slide = self.covered, emulator.display, 0
        if covered:
            ends = {y: cell_len(row.text.rstrip()) for y, row in display.rows.items()}
            if any(end > column for y, end in ends.items() if y < covered):
                last = max((y for y, end in ends.items() if end), default=0)
                last = max(last, display.cursor.y if display.cursor else 0)
                slide = max(0, min(covered, self._grid.height - 1 - last))
        if slide != self.styles.offset.y.value:
            self.styles.offset = (0, slide)

    def _repaint_rows(self, rows: set[int]) -> None:
        if rows:
            self.refresh(*(Region(0, y, self._grid.width, 1) for y in rows))

    def _place_input_method(self) -> None:
        if self.has_focus and self._emulator and (cursor := self._emulator.display.cursor):
            self.app.cursor_position = self.content_region.offset + Offset(cursor.x, cursor.y)

    def _get_painter(self) -> Painter:
        if self._painter is None:
            self._painter = Painter(self)
            if self._emulator:
                self._emulator.set_colours(self._painter.colours)
        return self._painter

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._painter = None

    def render_line(self, y: int) -> Strip:
        painter = self._get_painter()
        if self._emulator is None or (row := self._emulator.display.rows.get(y)) is None:
            return Strip.blank(self._grid.width, painter.base)
        strip = painter.row(row)
        cursor = self._emulator.display.cursor
        if cursor and cursor.y == y and self.running:
            strip = painter.with_cursor(strip, cursor, self.has_focus)
        if y == 0 and self._position_label:
            strip = painter.with_label(strip, self._position_label, self._grid.width)
        return strip
