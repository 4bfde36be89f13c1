"""Follows a pane's server with an emulator. The panel and the headless viewer both do this."""

import time
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from enclave_tui.terminal.emulator import Emulator, UnreadableSnapshot, without_scrollback
from enclave_tui.terminal.link import MAX_CREDIT, Size

# After this much output or work, a snapshot is cheaper than replaying the pane server's journal.
SNAPSHOT_BYTES, SNAPSHOT_SECONDS = 16 << 20, 0.5
# How much is parsed without a pause. Plain text can ask for far less work.
_STEP_BYTES, _PLAIN_STEP_BYTES = 4096, 16384
# Ctrl-C discards only the output that we haven't asked for, so we ask for about this much work.
_CREDIT_SECONDS = 0.002
_MIN_CREDIT = 2048
# What a message costs the journal, besides its output.
_MESSAGE_BYTES = 128


class Viewer:
    """Has an emulator from the pane server's first message on."""

    emulator: Emulator

    def __init__(self, send: Callable[..., None]) -> None:
        self._send = send
        # Whether the pane server has let us in, and whether the screen has caught up since.
        self.is_accepted = self.is_live = False
        self._answering = self._lost = False
        self._size: Size = (0, 0)
        self._position = self._bytes = 0
        self._seconds = 0.0
        self._credit = _MIN_CREDIT

    def handle(self, message: tuple[Any, ...]) -> Iterator[None]:
        """Act on one of the pane server's messages, yielding wherever that can pause."""
        match message:
            case ("screen", snapshot, (columns, rows)):
                self.is_accepted, self._size = True, (columns, rows)
                # A cycle would keep the scrollback, whose size the collector can't see, for ages.
                reply = partial(Viewer._reply, weakref.proxy(self))
                try:
                    self.emulator = Emulator(columns, rows, reply, snapshot)
                except UnreadableSnapshot:
                    self.emulator, self._lost = Emulator(columns, rows, reply), True
            case ("resize", size):
                self._size = size
                self.emulator.resize(*size)
            case ("replay" | "output" as kind, position, data):
                self._answering = kind == "output"
                yield from self._feed(position, data)
            case ("live", lost):
                self.is_live = self._answering = True
                self._ask_for_more()
                if lost or self._lost:
                    # Most programs draw their whole screen again when the size changes.
                    self._send("resize", (self._size[0] + 1, self._size[1]))
                    self._send("resize", self._size)
            case ("snapshot",):
                self._send_snapshot(with_preview=True)

    def resize(self, size: Size) -> None:
        if self.is_live and size != self._size:
            self._size = size
            self.emulator.resize(*size)
            self._send("resize", size)

    def _reply(self, data: bytes) -> None:
        if self._answering:
            self._send("reply", data)

    def _feed(self, position: int, data: bytes) -> Iterator[None]:
        # While output is cheap, the pane server reads on as we parse.
        ahead = self.is_live and self._credit > _STEP_BYTES and len(data) > _MIN_CREDIT
        if ahead:
            self._ask_for_more()
        seconds, began = 1e-6, time.perf_counter()
        step = _PLAIN_STEP_BYTES if data.isascii() and b"\x1b" not in data else _STEP_BYTES
        for start in range(0, len(data), step):
            for _ in self.emulator.feed(data[start : start + step]):
                seconds += time.perf_counter() - began
                yield
                began = time.perf_counter()
        affordable = int(len(data) * _CREDIT_SECONDS / seconds)
        self._credit = max(_MIN_CREDIT, min(affordable, 4 * len(data), MAX_CREDIT))
        self._position = position
        self._bytes += len(data) + _MESSAGE_BYTES
        self._seconds += seconds
        if self.is_live and not ahead:
            self._ask_for_more()
        if self.is_live and (self._bytes > SNAPSHOT_BYTES or self._seconds > SNAPSHOT_SECONDS):
            self._send_snapshot()

    def _ask_for_more(self) -> None:
        self._send("more", self._position, self._credit)

    def _send_snapshot(self, *, with_preview: bool = False) -> None:
        self._bytes, self._seconds = 0, 0.0
        if snapshot := self.emulator.snapshot():
            if with_preview and (preview := without_scrollback(snapshot)):
                self._send("preview", preview)
            self._send("snapshot", self._position, snapshot)
