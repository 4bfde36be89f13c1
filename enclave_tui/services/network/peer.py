"""One end of an HTTP connection, on a bare socket that a relay can take over."""

import asyncio
import socket
from contextlib import suppress

import h11

from enclave_tui.process.waiting import receive
from enclave_tui.services.network.tolerance import head_length, mended

MAX_HEAD_BYTES = 128 << 10
_HEAD_READ, _BODY_READ = 16 << 10, 128 << 10
_LINGER_SECONDS = 2
_GET = h11.Request(method="GET", target="/", headers=[("Host", "x")])
_UPGRADE = h11.Request(method="GET", target="/", headers=[("Host", "x"), ("Upgrade", "x")])


class Peer:
    """An HTTP connection. Our `role` is h11.SERVER to the sandbox, and h11.CLIENT to a server."""

    def __init__(self, connection: socket.socket, role: type[h11.CLIENT | h11.SERVER]) -> None:
        self.socket, self._role = connection, role
        self._http = h11.Connection(role, MAX_HEAD_BYTES)

    async def event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            size = _BODY_READ if self._http.their_state is h11.SEND_BODY else _HEAD_READ
            data = await self.read(size)
            if self._role is h11.CLIENT and self._http.their_state is h11.SEND_RESPONSE:
                data = await self._mended(data)
            elif data and self._http.their_state is h11.IDLE and not self.unread:
                # Blank lines may come before a request.
                data = data.lstrip(b"\r\n")
                if not data:
                    continue
            self._http.receive_data(data)
        return event

    async def _mended(self, data: bytes) -> bytes:
        """Mends a piece of a response's head. A space at its end waits for what follows."""
        earlier = self.unread
        while data.endswith((b" ", b"\t")) and not head_length(earlier + data):
            if len(data) > MAX_HEAD_BYTES or not (more := await self.read(_HEAD_READ)):
                break
            data += more
        return mended(earlier, data)

    async def read(self, size: int) -> bytes:
        return await receive(self.socket, size)

    def expect_response(self, *, upgrade: bool) -> None:
        """Prepares h11 for the response to a request that it hasn't written."""
        self._http.send(_UPGRADE if upgrade else _GET)

    async def send(self, event: h11.Event) -> int:
        return await self.write(self._http.send(event) or b"")

    async def write(self, data: bytes) -> int:
        if data:
            await asyncio.get_running_loop().sock_sendall(self.socket, data)
        return len(data)

    @property
    def unread(self) -> bytes:
        """Returns the bytes that have been taken from the socket beyond the last event."""
        return self._http.trailing_data[0]

    def start_again(self, *, keep_unread: bool) -> None:
        """Resets h11 for the next request, since it may not have seen the last body."""
        unread, self._http = self.unread, h11.Connection(self._role, MAX_HEAD_BYTES)
        if keep_unread and (unread := unread.lstrip(b"\r\n")):
            self._http.receive_data(unread)

    def is_quiet(self) -> bool:
        """Tells whether the connection is still open, and has sent nothing unasked."""
        try:
            self.socket.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    async def closed(self) -> None:
        """Waits until the peer stops sending. What comes before that is kept for later."""
        with suppress(OSError):
            while len(self.unread) < MAX_HEAD_BYTES:
                if not (data := await self.read(_HEAD_READ)):
                    return
                self._http.receive_data(data)
            # Its end would come behind all that it has queued, so it can't be seen.
            await asyncio.Event().wait()

    async def finish(self) -> None:
        """Drains the connection, as closing with unread data could destroy our answer."""
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)
            async with asyncio.timeout(_LINGER_SECONDS):
                while await receive(self.socket, _BODY_READ):
                    await asyncio.sleep(0)
