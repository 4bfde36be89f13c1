"""Carries connections from a port of one loopback to the same port of another."""

import asyncio
import socket
import struct
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import cache

from enclave_tui.process.loopback import LOOPBACK
from enclave_tui.process.waiting import accept, stop
from enclave_tui.services.network.descriptors import raise_limit
from enclave_tui.services.network.relay import relay

_RESET_ON_CLOSE = struct.pack("ii", 1, 0)

# Reads as much of a connection as it needs, and returns that. It refuses by raising OSError.
Checkpoint = Callable[[socket.socket], Awaitable[bytes]]


@cache
def _room() -> asyncio.Semaphore:
    """Limits connections over all ports, so that descriptors are left for the rest of the run."""
    return asyncio.Semaphore(raise_limit() // 16)


class Forward:
    """Forwards one port. `far_socket(family)` makes a socket on the side of the server."""

    def __init__(
        self,
        port: int,
        listeners: Iterable[int],
        far_socket: Callable[[int], socket.socket],
    ) -> None:
        self.port, self._far_socket = port, far_socket
        self.checkpoint: Checkpoint | None = None
        self._loop = asyncio.get_running_loop()
        self._accepting: set[asyncio.Task[None]] = set()
        self._carrying: set[asyncio.Task[None]] = set()
        for descriptor in listeners:
            self.add_listener(descriptor)

    def add_listener(self, descriptor: int) -> None:
        listener = socket.socket(fileno=descriptor)
        listener.setblocking(False)
        self._accepting.add(task := asyncio.create_task(self._accept(listener)))
        task.add_done_callback(lambda _: listener.close())

    async def close(self, *, hang_up: bool) -> None:
        """Stops listening, and returns once the port is free."""
        await stop(*self._accepting, *(self._carrying if hang_up else ()))

    async def _accept(self, listener: socket.socket) -> None:
        room = _room()
        while True:
            near = await accept(listener)
            try:
                await room.acquire()
            except asyncio.CancelledError:
                near.close()
                raise
            self._carrying.add(task := asyncio.create_task(self._carry(near)))
            task.add_done_callback(self._carrying.discard)
            task.add_done_callback(lambda _: room.release())

    async def _carry(self, near: socket.socket) -> None:
        with near:
            try:
                already_read = await self.checkpoint(near) if self.checkpoint else b""
                with await self._connect(near.family) as far:
                    await self._loop.sock_sendall(far, already_read)
                    await relay(near, far)
            except OSError:
                # The nearest thing to "connection refused": a plain close would look like a reply.
                with suppress(OSError):
                    near.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)

    async def _connect(self, preferred: int) -> socket.socket:
        """Tries both loopback addresses, as a server that binds `localhost` may take only one."""
        for family in sorted(LOOPBACK, key=lambda family: family != preferred):
            with suppress(OSError):
                far = self._far_socket(family)
                try:
                    far.setblocking(False)
                    await self._loop.sock_connect(far, (LOOPBACK[family], self.port))
                except BaseException:
                    far.close()
                    raise
                return far
        raise ConnectionRefusedError
