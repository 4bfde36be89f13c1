"""Moves bytes between sockets without keeping them: by splice on Linux, by peeking elsewhere."""

import asyncio
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress

from enclave_tui.base.pipes import PIPE_BYTES, enlarge_pipe

# Once one side has finished, how long the other may stay silent.
HALF_CLOSED_SECONDS = 600
# Pipes count against a quota that all of the user's programs share, so flows borrow from a few.
_MAX_PIPES = 8 if sys.platform == "linux" else 0
_ENDLESS = 1 << 62
_buffer = memoryview(bytearray(1 << 18))

Pipe = tuple[int, int]


class _Pipes:
    def __init__(self) -> None:
        self._idle: list[Pipe] = []
        self._open = 0

    def borrow(self) -> Pipe | None:
        if not self._idle and self._open < _MAX_PIPES:
            # Without a pipe, or with a small one, it is only slower.
            with suppress(OSError):
                self._idle.append(os.pipe())
                self._open += 1
                enlarge_pipe(self._idle[0][1])
        return self._idle.pop() if self._idle else None

    def give_back(self, pipe: Pipe, *, empty: bool) -> None:
        if empty:
            self._idle.append(pipe)
        else:
            self._open -= 1
            for end in pipe:
                os.close(end)


_pipes = _Pipes()


class Flow:
    """Moves bytes one way, a step for each turn of the loop, so that nothing waits for it.

    `ended` is called once: when the source ends, either socket fails or the limit is reached.
    """

    def __init__(
        self,
        source: socket.socket,
        sink: socket.socket,
        count: Callable[[int], None],
        ended: Callable[[], None],
        limit: int = _ENDLESS,
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._source, self._sink, self._count, self._ended = source, sink, count, ended
        self.left = limit
        self._pipe: Pipe | None = None
        self._in_pipe = 0
        self._sink_is_full = False
        self._loop.add_reader(source.fileno(), self._move)

    def stop(self) -> None:
        self._loop.remove_reader(self._source.fileno())
        self._loop.remove_writer(self._sink.fileno())
        self._release_pipe()

    def _move(self) -> None:
        try:
            self._pipe = self._pipe or _pipes.borrow()
            more = self._splice(self._pipe) if self._pipe else self._copy()
        except BlockingIOError:
            more = True
        except OSError:
            more = False
        if not self._in_pipe:
            self._release_pipe()
        if not (more and self.left):
            self.stop()
            self._ended()

    def _splice(self, pipe: Pipe) -> bool:
        if sys.platform != "linux":
            return self._copy()
        flags = os.SPLICE_F_NONBLOCK
        if not self._in_pipe:
            size = min(self.left, PIPE_BYTES)
            with suppress(BlockingIOError):
                self._in_pipe = os.splice(self._source.fileno(), pipe[1], size, flags=flags)
        if not (held := self._in_pipe):
            # Either the end or TCP's urgent mark, which only an ordinary read gets past.
            return self._copy()
        self._in_pipe -= self._write(
            lambda: os.splice(pipe[0], self._sink.fileno(), held, flags=flags), held
        )
        return True

    def _copy(self) -> bool:
        """Copies only what the sink accepts, so that a stalled flow holds no memory of ours."""
        seen = self._source.recv_into(_buffer[: self.left], 0, socket.MSG_PEEK)
        if seen and (sent := self._write(lambda: self._sink.send(_buffer[:seen]), seen)):
            self._source.recv_into(_buffer[:sent])
        return seen > 0

    def _write(self, write: Callable[[], int], size: int) -> int:
        try:
            written = write()
        except BlockingIOError:
            written = 0
        self.left -= written
        self._count(written)
        if self._sink_is_full != (written < size):
            self._sink_is_full = written < size
            if self._sink_is_full:
                self._loop.remove_reader(self._source.fileno())
                self._loop.add_writer(self._sink.fileno(), self._move)
            else:
                self._loop.remove_writer(self._sink.fileno())
                self._loop.add_reader(self._source.fileno(), self._move)
        return written

    def _release_pipe(self) -> None:
        if self._pipe:
            _pipes.give_back(self._pipe, empty=not self._in_pipe)
            self._pipe, self._in_pipe = None, 0


async def pass_on(
    source: socket.socket, sink: socket.socket, size: int, count: Callable[[int], None]
) -> None:
    """Moves exactly `size` bytes, or raises ConnectionError."""
    over = asyncio.Event()
    flow = Flow(source, sink, count, over.set, size)
    try:
        await over.wait()
    finally:
        flow.stop()
    if flow.left:
        raise ConnectionError("the body was cut short")


async def relay(
    a: socket.socket, b: socket.socket, count: Callable[[int, int], None] = lambda *_: None
) -> None:
    """Joins two non-blocking sockets until both directions end. The caller closes them.

    `count` gets the bytes that have just moved: from a to b, and from b to a.
    """
    loop, over = asyncio.get_running_loop(), asyncio.Event()
    timer: asyncio.TimerHandle | None = None

    def end_if_silent(left_before: int) -> None:
        nonlocal timer
        left = sum(flow.left for flow in flows)
        if left == left_before:
            over.set()
        else:
            timer = loop.call_later(HALF_CLOSED_SECONDS, end_if_silent, left)

    def ended(sink: socket.socket) -> None:
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
        if timer:
            over.set()
        else:
            end_if_silent(-1)

    for each in (a, b):
        send_at_once(each)
    flows = (
        Flow(a, b, lambda size: count(size, 0), lambda: ended(b)),
        Flow(b, a, lambda size: count(0, size), lambda: ended(a)),
    )
    try:
        await over.wait()
    finally:
        for flow in flows:
            flow.stop()
        if timer:
            timer.cancel()


def send_at_once(connection: socket.socket) -> None:
    """Turns off Nagle's algorithm, since the two ends have batched their writes already."""
    with suppress(OSError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
