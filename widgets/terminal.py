"""The terminal pane: a command on a PTY, shown through the emulator."""

from __future__ import annotations

import asyncio
import importlib
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from textual import events
from textual.geometry import Offset, Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from enclave_tui.terminal.cells import without_controls
from enclave_tui.terminal.process import PtyProcess
from enclave_tui.widgets.keys import PANEL_KEY
from enclave_tui.widgets.terminal_keys import FaithfulParser, keystroke
from enclave_tui.widgets.terminal_mouse import Mouse
from enclave_tui.widgets.terminal_paint import Painter

if TYPE_CHECKING:
    from enclave_tui.terminal.emulator import Emulator

MAX_PASTE_CHARACTERS = 8_000_000
FRAME_SECONDS = 0.008
FLOOD_FRAME_SECONDS = 0.1
FLOOD_BYTES = 16 << 10
"""Nobody can read this much output between two frames, so frames may be rarer."""
FRAME_EFFORT = 2500
"""More than a screen of highlighted code. A picture with a colour per cell takes many frames."""
BELL_SECONDS = 0.2

_PAGE_KEYS = {"shift+pageup": -1, "shift+pagedown": 1}

FaithfulParser.install()


async def _import_emulator() -> None:
    """Import the emulator in a thread, as that takes as long as many frames."""
    await asyncio.to_thread(importlib.import_module, "enclave_tui.terminal.emulator")


class TerminalPane(Widget, can_focus=True):
    """Shows a command. While that runs, the focused pane takes every key but `PANEL_KEY`.

    That holds against priority bindings too. An app that zooms the pane with `Screen.maximize`
    must turn `ESCAPE_TO_MINIMIZE` off.
    """

    DEFAULT_CSS = """
    TerminalPane { width: 1fr; height: 1fr; color: $foreground; background: $background; }
    """
    ALLOW_SELECT = False  # The pane selects for itself, across its scrollback.

    class Exited(Message):
        """The command has ended and all its output is shown."""

        def __init__(self, status: int) -> None:
            super().__init__()
            self.status = status
            """The exit code, or 128 plus the signal."""

    class Bell(Message):
        """The command rang the bell."""

    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False
        self._process: PtyProcess | None = None
        self._pending_launch: Callable[..., PtyProcess] | None = None
        self._failure: OSError | None = None
        self._emulator: Emulator | None = None
        self._mouse: Mouse | None = None
        self._painter: Painter | None = None
        self._tap: Callable[[bytes], None] | None = None
        self._starts = 0
        self._grid = Size(80, 24)
        self._typed_ahead: list[Callable[[Emulator], bytes]] = []
        self._next_frame: asyncio.TimerHandle | None = None
        self._frame_time = self._bell_time = 0.0
        self._bytes_since_frame = self._bytes_at_last_check = 0
        self._position_label = ""

    @property
    def running(self) -> bool:
        return self._process is not None or self._pending_launch is not None

    @property
    def pid(self) -> int | None:
        """The command's process id, or None if it has ended or still waits for the pane's size."""
        return self._process.pid if self._process else None

    def start(
        self,
        argv: Sequence[str],
        *,
        cwd: str,
        env: Mapping[str, str],
        tap: Callable[[bytes], None] | None = None,
    ) -> None:
        """Run a command on a fresh screen. One still running is stopped, with no `Exited`.

        `tap` sees all of its output, before the screen does.
        """
        self._abandon()
        self._tap = tap
        self._pending_launch = partial(PtyProcess, list(argv), cwd=cwd, env=dict(env))
        if self.size:  # If not, it is about to be laid out, and the command may ask its size.
            self._launch()
        self.refresh()
        self.refresh_bindings()
        self.call_after_refresh(self._load_emulator, self._starts)

    def stop(self) -> None:
        """Hang up, then kill after a grace period. `Exited` follows."""
        if self._process:
            self._process.stop()
        elif self._pending_launch:
            self._pending_launch = None
            self.post_message(self.Exited(128 + signal.SIGHUP))

    def screen_text(self) -> str:
        """Return the text that is on the screen."""
        if self._emulator is None:
            return ""
        self._repaint_rows(self._emulator.update())
        rows = self._emulator.display.rows
        return "\n".join(rows[y].text for y in sorted(rows)).rstrip("\n")

    def _abandon(self) -> None:
        self._pending_launch = self._failure = None
        self.stop()
        if self._mouse:
            self._mouse.end_drag()
        self._starts += 1
        self._process = self._emulator = self._mouse = None
        self._typed_ahead.clear()
        self._position_label = ""

    def on_mount(self) -> None:
        # While the user is still choosing a command, or the sandbox is being tried.
        self.call_after_refresh(self.run_worker, _import_emulator, group="emulator")

    def on_unmount(self) -> None:
        self._abandon()

    def _launch(self) -> None:
        launch, self._pending_launch = self._pending_launch, None
        if launch:
            self._grid = self.size or self._grid
            try:
                self._process = launch(columns=self._grid.width, rows=self._grid.height)
            except OSError as error:
                self._failure = error

    def _load_emulator(self, start: int) -> None:
        async def load() -> None:
            await _import_emulator()  # Until then, output waits in the PTY.
            if start == self._starts:
                self._launch()  # A pane that is still hidden goes by its last size.
                self._connect()

        self.run_worker(load, group="emulator")  # type: ignore[arg-type]

    def _connect(self) -> None:
        from enclave_tui.terminal.emulator import Emulator

        process, tap = self._process, self._tap
        emulator = Emulator(*self._grid, reply=process.reply if process else lambda _: None)
        self._emulator, self._painter = emulator, None
        self._mouse = Mouse(self, emulator, self._send, self._request_frame)
        self._get_painter()

        def consume(data: bytes) -> Iterator[None]:
            if tap:
                tap(data)
            self._bytes_since_frame += len(data)
            self._request_frame()
            yield from emulator.feed(data)
            self._request_frame()

        def finish(status: int) -> None:
            if emulator is self._emulator:
                self._process = None
                emulator.release()
                self._show_frame()
                self.refresh()
                self.refresh_bindings()
                self.post_message(self.Exited(status))

        if process:
            for encode in self._typed_ahead:
                process.write(encode(emulator))
            self._typed_ahead.clear()
            process.listen(consume, finish)
        elif failure := self._failure:
            reason = ": ".join(str(part) for part in (failure.filename, failure.strerror) if part)
            list(consume(without_controls(f"Can't start: {reason}").encode()))
            finish(127 if isinstance(failure, FileNotFoundError) else 126)

    # Painting

    def _request_frame(self) -> None:
        if self._next_frame is None:
            self._check_in(self._frame_time + FRAME_SECONDS - time.monotonic())

    def _check_in(self, seconds: float) -> None:
        self._bytes_at_last_check = self._bytes_since_frame
        self._next_frame = asyncio.get_running_loop().call_later(seconds, self._on_frame_due)

    def _on_frame_due(self) -> None:
        self._next_frame = None
        # The end of a flood shows at once.
        flooding = self._bytes_since_frame > max(FLOOD_BYTES, self._bytes_at_last_check)
        if flooding and time.monotonic() < self._frame_time + FLOOD_FRAME_SECONDS:
            self._check_in(FRAME_SECONDS)
        else:
            self._show_frame()

    def _show_frame(self) -> None:
        if (emulator := self._emulator) is None:
            return
        self._frame_time, self._bytes_since_frame = time.monotonic(), 0
        if self.size:
            changed = emulator.update(FRAME_EFFORT)
            back, total = emulator.scroll_position
            label = f" ↑ {back}/{total} " if back else ""
            if label != self._position_label:
                self._position_label = label
                changed.add(0)
            self._repaint_rows(changed)
            self._place_input_method()
            if emulator.display.is_behind:
                self.call_after_refresh(self._request_frame)
            elif emulator.holding:
                asyncio.get_running_loop().call_later(FLOOD_FRAME_SECONDS, self._request_frame)
        if emulator.take_bell() and self._frame_time - self._bell_time > BELL_SECONDS:
            self._bell_time = self._frame_time
            self.post_message(self.Bell())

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

    def on_resize(self) -> None:
        if self.size and self.size != self._grid:  # A hidden pane has no size, and keeps its grid.
            self._grid = self.size
            if self._emulator:
                self._emulator.resize(*self._grid)
            if self._process:
                self._process.resize(*self._grid)
        if self.size:
            self._launch()
        self._show_frame()

    def on_show(self) -> None:
        self.on_resize()

    # Input

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return self.running and key != PANEL_KEY

    def on_key(self, event: events.Key) -> None:
        emulator = self._emulator
        if event.key in _PAGE_KEYS and emulator and not emulator.is_full_screen:
            emulator.scroll(_PAGE_KEYS[event.key] * max(1, self._grid.height - 1))
            self._request_frame()
        elif not self.check_consume_key(event.key, event.character):
            return
        elif stroke := keystroke(event):
            self._type(lambda emulator: emulator.encoder.key(stroke))
        event.stop().prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        if not self.running:
            return
        event.stop()
        if len(event.text) > MAX_PASTE_CHARACTERS:
            self.notify(
                f"Nothing was pasted: the limit is {MAX_PASTE_CHARACTERS:,} characters. "
                "Save the text to a file instead.",
                severity="error",
            )
        else:
            self._type(lambda emulator: emulator.encoder.paste(event.text))

    def _type(self, encode: Callable[[Emulator], bytes]) -> None:
        if (emulator := self._emulator) is None:
            self._typed_ahead.append(encode)
        elif data := encode(emulator):
            self._send(data)
            if emulator.selection.clear() | bool(self._position_label):
                self._request_frame()
            emulator.scroll_to_bottom()

    def _send(self, data: bytes) -> None:
        if self._process:
            self._process.write(data)

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        if self._emulator:
            self._send(self._emulator.encoder.focus(has_focus))
            self._place_input_method()

    def _use_mouse(self, event: events.MouseEvent) -> None:
        if self._mouse:
            event.stop()
            self._mouse.handle(event, self.running)

    on_mouse_down = on_mouse_up = on_mouse_move = _use_mouse
    on_mouse_scroll_up = on_mouse_scroll_down = _use_mouse
    on_mouse_scroll_left = on_mouse_scroll_right = _use_mouse
