"""The terminal pane: a command on a pane server's PTY, shown through the emulator."""

from __future__ import annotations

import asyncio
import importlib
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len
from textual import events
from textual.geometry import Offset, Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from enclave_tui.base.errors import EnclaveError
from enclave_tui.protocol import panes
from enclave_tui.protocol.pane_records import PaneRecord
from enclave_tui.terminal.cells import without_controls
from enclave_tui.terminal.connection import Connection, start_pane_server
from enclave_tui.terminal.link import ELSEWHERE
from enclave_tui.terminal.status import RETRY_SECONDS
from enclave_tui.widgets.keys import PANEL_KEY
from enclave_tui.widgets.terminal_keys import FaithfulParser, keystroke
from enclave_tui.widgets.terminal_mouse import Mouse
from enclave_tui.widgets.terminal_paint import Painter

if TYPE_CHECKING:
    from enclave_tui.terminal.emulator import Emulator
    from enclave_tui.terminal.viewer import Viewer

MAX_PASTE_CHARACTERS = 8_000_000
FRAME_SECONDS = 0.008
FLOOD_FRAME_SECONDS = 0.1
FLOOD_BYTES = 16 << 10
"""Nobody can read this much output between two frames, so frames may be rarer."""
FRAME_EFFORT = 2500
"""More than a screen of highlighted code. A picture with a colour per cell takes many frames."""
BELL_SECONDS = 0.2
UNKNOWN_STATUS = -1
"""The command ended while this panel wasn't attached, or its pane server was killed."""

_PAGE_KEYS = {"shift+pageup": -1, "shift+pagedown": 1}

FaithfulParser.install()


async def _import_emulator() -> None:
    """Import the emulator in a thread, as that takes as long as many frames."""
    await asyncio.to_thread(importlib.import_module, "enclave_tui.terminal.viewer")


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

    class Taken(Message):
        """The command runs on, in another panel."""

        def __init__(self, pid: int) -> None:
            super().__init__()
            self.pid = pid

    class Bell(Message):
        """The command rang the bell."""

    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False
        # Gives the function that saves the clipboard's image, if the command is to get images.
        self.image_saver: Callable[[], Callable[[], str] | None] = lambda: None
        self._after_paste: list[Callable[[Emulator], bytes]] | None = None
        self._connection: Connection | None = None
        self._pending_launch: Callable[[], Connection | None] | None = None
        self._viewer: Viewer | None = None
        self._pane_id = ""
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
        self._is_sending_status = False
        # How many rows at the top something floats over, and from which column on.
        self.covered = (0, 0)

    @property
    def running(self) -> bool:
        return self._connection is not None or self._pending_launch is not None

    @property
    def pid(self) -> int | None:
        """The command's process id, or None if it has ended or still waits for the pane's size."""
        return self._connection.pid if self._connection else None

    def start(
        self,
        argv: Sequence[str],
        *,
        cwd: str,
        env: Mapping[str, str],
        tap: Callable[[bytes], None] | None = None,
        record: PaneRecord | None = None,
    ) -> None:
        """Run a command on a fresh screen. One still running is stopped, with no `Exited`.

        `tap` sees all of its output, before the screen does. With a `record`, it outlives us.
        """
        argv, env = list(argv), dict(env)

        def launch() -> Connection:
            size = (self._grid.width, self._grid.height)
            return Connection(*start_pane_server(argv, cwd, env, size, record))

        self._send_message("stop")
        self._open(launch, tap, record.id if record else "")
        if self.size:  # If not, it is about to be laid out, and the command may ask its size.
            self._launch()

    def attach(
        self, pane_id: str, pid: int, *, take: bool, tap: Callable[[bytes], None] | None = None
    ) -> None:
        """Show a command that is running. Only with `take` is it taken from another panel."""

        def call() -> Connection | None:
            descriptor = panes.call(pane_id, pid, "attach", take)
            return None if descriptor is None else Connection(pid, descriptor)

        self._open(call, tap, pane_id)
        self._launch()

    def _open(
        self,
        launch: Callable[[], Connection | None],
        tap: Callable[[bytes], None] | None,
        pane_id: str,
    ) -> None:
        self._abandon()
        self._pending_launch, self._tap, self._pane_id = launch, tap, pane_id
        self.refresh()
        self.refresh_bindings()
        self.run_worker(partial(self._load_emulator, self._starts), group="emulator")  # type: ignore[arg-type]

    def stop(self) -> None:
        """Hang up, then kill after a grace period. `Exited` follows."""
        if self._connection:
            self._connection.send("stop")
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
        if self._connection:
            self._connection.close()
        if self._mouse:
            self._mouse.end_drag()
        if self._emulator:
            self._emulator.status.close()
        self._starts += 1
        self._connection = self._viewer = self._emulator = self._mouse = None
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
                self._connection = launch()
            except OSError as error:
                self._failure = error

    async def _load_emulator(self, start: int) -> None:
        await _import_emulator()  # Until then, output waits in the PTY.
        if self._pending_launch:
            self.call_after_refresh(self._connect, start)
        else:
            self._connect(start)

    def _connect(self, start: int) -> None:
        from enclave_tui.terminal.emulator import Emulator
        from enclave_tui.terminal.viewer import Viewer

        if start != self._starts:
            return
        self._launch()  # A pane that is still hidden goes by its last size.
        if self._connection:
            self._viewer = Viewer(self._connection.send)
            self._connection.listen(partial(self._on_pane_server, self._viewer))
        elif failure := self._failure:
            self._show(emulator := Emulator(*self._grid, reply=lambda _: None))
            reason = ": ".join(str(part) for part in (failure.filename, failure.strerror) if part)
            list(emulator.feed(without_controls(f"Can't start: {reason}").encode()))
            self._finish(self.Exited(127 if isinstance(failure, FileNotFoundError) else 126))
        elif self._pane_id:
            self._finish(self.Exited(UNKNOWN_STATUS))

    def _on_pane_server(self, viewer: Viewer, message: tuple[Any, ...]) -> Iterator[None]:
        match message:
            case ("output", _, data):
                if self._tap:
                    self._tap(data)
                self._bytes_since_frame += len(data)
                self._request_frame()
            case ("ended", int(status)):
                self._finish(self.Exited(status))
            case ("ended", reason) if reason == ELSEWHERE:
                self._finish(self.Taken(self.pid or 0))
            case ("ended", _) | ():
                self._on_dropped()
        yield from viewer.handle(message)
        if message[:1] == ("live",):
            self._show(viewer.emulator)
            self.on_resize()
            self._send(viewer.emulator.encoder.focus(self.has_focus))
            for encode in self._typed_ahead:
                self._send(encode(viewer.emulator))
            self._typed_ahead.clear()
        if self._emulator and self._emulator.status.unsent and not self._is_sending_status:
            self._send_status(self._emulator, self.pid or 0)
        self._request_frame()

    def _send_status(self, emulator: Emulator, pid: int) -> None:
        self._is_sending_status = emulator is self._emulator and emulator.status.send(pid)
        if self._is_sending_status:
            asyncio.get_running_loop().call_later(RETRY_SECONDS, self._send_status, emulator, pid)

    def _show(self, emulator: Emulator) -> None:
        self._emulator, self._painter = emulator, None
        self._mouse = Mouse(self, emulator, self._send, self._request_frame)
        self._get_painter()

    def _on_dropped(self) -> None:
        """Attach again after a stall. A pane server that has gone or refused us ends the pane."""
        accepted = self._viewer and self._viewer.is_accepted
        if accepted and self.pid and panes.live_panes().get(self._pane_id) == self.pid:
            self.attach(self._pane_id, self.pid, take=False, tap=self._tap)
        else:
            self._finish(self.Exited(UNKNOWN_STATUS))

    def _finish(self, news: Message) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
        if self._emulator:
            self._emulator.release()
        self._show_frame()
        self.refresh()
        self.refresh_bindings()
        self.post_message(news)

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
            self._slide(emulator)
            self._place_input_method()
            if emulator.display.is_behind:
                self.call_after_refresh(self._request_frame)
            elif emulator.holding:
                asyncio.get_running_loop().call_later(FLOOD_FRAME_SECONDS, self._request_frame)
        if emulator.take_bell() and self._frame_time - self._bell_time > BELL_SECONDS:
            self._bell_time = self._frame_time
            self.post_message(self.Bell())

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

    def on_resize(self) -> None:
        if self.size:  # A hidden pane has no size, and keeps its grid.
            self._grid = self.size
            self._launch()
            if self._viewer:
                self._viewer.resize((self.size.width, self.size.height))
            elif self._emulator:
                self._emulator.resize(*self._grid)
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
            send = self._paste_image_or if event.key == "ctrl+v" else self._type
            send(lambda emulator: emulator.encoder.key(stroke))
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
            # With only an image on the clipboard, some terminals paste nothing.
            send = self._type if event.text else self._paste_image_or
            send(lambda emulator: emulator.encoder.paste(event.text))

    def _paste_image_or(self, encode: Callable[[Emulator], bytes]) -> None:
        """Paste the path of the clipboard's image, or else type as usual. Later keys wait."""
        save = self.image_saver()
        if not save or self._after_paste is not None:
            self._type(encode)
            return
        waiting = self._after_paste = [encode]
        start = self._starts

        async def paste() -> None:
            try:
                if path := await asyncio.to_thread(save):
                    waiting[0] = lambda emulator: emulator.encoder.paste(path)
            except (EnclaveError, OSError) as error:
                self.notify(f"No image was pasted. {error}", severity="error", markup=False)
            self._after_paste = None
            for each in waiting if start == self._starts else ():
                self._type(each)

        self.run_worker(paste(), group="paste")

    def _type(self, encode: Callable[[Emulator], bytes]) -> None:
        if self._after_paste is not None:
            self._after_paste.append(encode)
        elif (emulator := self._emulator) is None:
            self._typed_ahead.append(encode)
        elif data := encode(emulator):
            self._send(data)
            if emulator.selection.clear() | bool(self._position_label):
                self._request_frame()
            emulator.scroll_to_bottom()

    def _send(self, data: bytes) -> None:
        if data:
            self._send_message("input", data)

    def _send_message(self, *message: object) -> None:
        if self._connection:
            self._connection.send(*message)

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
