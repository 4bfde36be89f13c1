"""The terminal pane: a command on a pane server's PTY, shown through the emulator."""

from __future__ import annotations

import asyncio
import importlib
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from textual.message import Message

from enclave_tui.protocol import panes
from enclave_tui.protocol.pane_records import PaneRecord
from enclave_tui.terminal.cells import without_controls
from enclave_tui.terminal.connection import Connection, start_pane_server
from enclave_tui.terminal.link import ELSEWHERE, Size
from enclave_tui.terminal.status import RETRY_SECONDS
from enclave_tui.widgets.terminal_input import TerminalInput

if TYPE_CHECKING:
    from enclave_tui.terminal.emulator import Emulator
    from enclave_tui.terminal.viewer import Viewer

UNKNOWN_STATUS = -1
"""The command ended while this panel wasn't attached, or its pane server was killed."""
# A pane that is out of sight never draws its preview.
_PREVIEW_SECONDS = 0.1


async def _import_emulator() -> None:
    """Import the emulator in a thread, as that takes as long as many frames."""
    await asyncio.to_thread(importlib.import_module, "enclave_tui.terminal.viewer")


class TerminalPane(TerminalInput):
    """Shows a command. While that runs, the focused pane takes every key but `PANEL_KEY`.

    That holds against priority bindings too. An app that zooms the pane with `Screen.maximize`
    must turn `ESCAPE_TO_MINIMIZE` off.
    """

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
        self._connection: Connection | None = None
        self._pending_launch: Callable[[], Connection | None] | None = None
        self._viewer: Viewer | None = None
        self._pane_id = ""
        self._failure: OSError | None = None
        self._tap: Callable[[bytes], None] | None = None
        self._starts = 0
        self._is_sending_status = False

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

        if self._connection:
            self._connection.send("stop")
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
        """Hang up, then terminate and kill after a grace period. `Exited` follows."""
        if self._connection:
            self._connection.send("stop")
        elif self._pending_launch:
            self._pending_launch = None
            self.post_message(self.Exited(128 + signal.SIGHUP))

    def _abandon(self) -> None:
        self._pending_launch = self._failure = None
        if self._connection:
            self._connection.close()
        if self._emulator:
            self._emulator.status.close()
        self._starts += 1
        self._connection = self._viewer = None
        self._forget_input()
        self._show(None)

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
            self._start_input(emulator)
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
            case ("preview", snapshot, size):
                self._preview(snapshot, size)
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
            self._start_input(viewer.emulator)
        if self._emulator and self._emulator.status.unsent and not self._is_sending_status:
            self._send_status(self._emulator, self.pid or 0)
        self._request_frame()

    def _preview(self, snapshot: bytes, size: Size) -> None:
        """Show the screen, and let it be drawn before its scrollback is loaded."""
        from enclave_tui.terminal.emulator import Emulator, UnreadableSnapshot

        with suppress(UnreadableSnapshot):
            self._show(Emulator(*size, lambda _: None, snapshot))
            if self._connection:
                self._connection.pause(_PREVIEW_SECONDS)
            self.on_resize()

    def _send_status(self, emulator: Emulator, pid: int) -> None:
        self._is_sending_status = emulator is self._emulator and emulator.status.send(pid)
        if self._is_sending_status:
            asyncio.get_running_loop().call_later(RETRY_SECONDS, self._send_status, emulator, pid)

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

    def on_resize(self) -> None:
        if self.size:  # A hidden pane has no size, and keeps its grid.
            self._grid = self.size
            self._launch()
            if self._viewer and self._viewer.is_live:
                self._viewer.resize((self.size.width, self.size.height))
            elif self._emulator:
                self._emulator.resize(*self._grid)
        self._show_frame()
        if self.size and self._emulator and self._connection:
            self.call_after_refresh(self._connection.resume)

    def on_show(self) -> None:
        self.on_resize()

    def _ring(self) -> None:
        self.post_message(self.Bell())

    def _send(self, data: bytes) -> None:
        if data and self._connection:
            self._connection.send("input", data)
