"""TLS behind a plain socket, for an https:// proxy and for clients that leave TLS to theirs."""

import asyncio
import socket
import ssl
from contextlib import suppress
from functools import cache

from enclave_tui.process.waiting import receive, stop

_CHUNK = 128 << 10
_pumps: set[asyncio.Task[None]] = set()
_context = cache(ssl.create_default_context)


async def secured(connection: socket.socket, host: str) -> socket.socket:
    """Wraps a connection in TLS, and returns a plain socket. Closing that closes both."""
    reader, writer = await asyncio.open_connection(
        sock=connection, ssl=_context(), server_hostname=host
    )
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    theirs.setblocking(False)

    async def inward() -> None:
        with suppress(OSError):
            while data := await reader.read(_CHUNK):
                await asyncio.get_running_loop().sock_sendall(ours, data)
        with suppress(OSError):
            ours.shutdown(socket.SHUT_WR)

    async def pump() -> None:
        other = asyncio.create_task(inward())
        try:
            with suppress(OSError):
                while data := await receive(ours, _CHUNK):
                    writer.write(data)
                    await writer.drain()
                    await asyncio.sleep(0)
        finally:
            writer.close()
            await stop(other)
            ours.close()

    _pumps.add(task := asyncio.create_task(pump()))
    task.add_done_callback(_pumps.discard)
    return theirs
