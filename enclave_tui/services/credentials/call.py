"""A request on its way to a host that has a credential, and the interface of what handles it."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from urllib.parse import unquote

import h11

from enclave_tui.services.network import heads
from enclave_tui.services.network.heads import Destination, Failure
from enclave_tui.services.network.peer import Peer

BODY_SECONDS = 120


class Call:
    """One request from the sandbox. All of it is untrusted, but its Host is `to`."""

    # Returns the start of another page of the server's, asked for with this call's login.
    fetch_start: Callable[[str], Awaitable[bytes]]

    def __init__(self, client: Peer, to: Destination, request: h11.Request, target: str) -> None:
        self.client, self.to, self.target = client, to, target
        self.method = request.method.decode()
        self.path, _, self.query = target.partition("?")
        # The headers as they came, by their names in lower case.
        self.fields = heads.fields(request)
        # What the server gets after Host. A handler puts the secret here.
        self.headers = heads.without(heads.end_to_end(request, self.fields), b"host")
        self.is_chunked = b"transfer-encoding" in self.fields
        self.has_body = self.is_chunked or int(self.fields.get(b"content-length", 0)) > 0
        self.is_websocket = self.fields.get(b"upgrade", b"").lower() == b"websocket"
        self.takes_chunks = request.http_version >= b"1.1"
        self.keeps_alive = heads.keeps_alive(request, self.fields)
        # Whether the client has sent all of the body.
        self.is_read = not self.has_body
        # Each handler that has put a secret in.
        self.used: list[Handler] = []
        self._start, self._read_ahead = bytearray(), 0

    def set_header(self, name: bytes, value: bytes) -> None:
        self.headers = [*heads.without(self.headers, name.lower()), (name, value)]

    def is_below(self, scope: str) -> bool:
        """Says whether the path lies in a folder, however the server resolves it."""
        parts = re.split(r"[/\\;]", unquote(unquote(self.path)))
        return f"{self.path}/".startswith(scope) and (scope == "/" or ".." not in parts)

    async def body_start(self, size: int) -> bytes:
        """Returns at least `size` bytes of the body, or all of it. The server still gets them."""
        await self._fill(size)
        return bytes(self._start)

    async def read_ahead(self) -> bytes:
        """Returns the next piece of the body, or nothing at its end. The server still gets it."""
        await self._fill(self._read_ahead + 1)
        piece, self._read_ahead = self._start[self._read_ahead :], len(self._start)
        return bytes(piece)

    async def _fill(self, size: int) -> None:
        if self.fields.pop(b"expect", None):
            self.headers = heads.without(self.headers, b"expect")
            await self.client.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        async with asyncio.timeout(BODY_SECONDS):
            while len(self._start) < size and not self.is_read:
                self._start += await self._next_piece()

    async def body(self) -> AsyncIterator[bytes]:
        """Yields the whole body, once."""
        if self._start:
            yield bytes(self._start)
        while not self.is_read:
            if piece := await self._next_piece():
                yield piece
                await asyncio.sleep(0)

    async def _next_piece(self) -> bytes:
        try:
            event = await self.client.event()
        except h11.RemoteProtocolError as error:
            raise Failure(400, f"the request's body is not valid HTTP: {error!s:.100}") from None
        if isinstance(event, h11.Data):
            return bytes(event.data)
        # Trailers are dropped: a server may merge them into the head that was checked.
        self.is_read = True
        return b""


class Reply(Exception):
    """Raised by a handler that answers the client itself. The rest of the body is discarded."""

    def __init__(self, status: int, content_type: str, body: bytes) -> None:
        super().__init__(status)
        self.status, self.content_type, self.body = status, content_type, body


class Handler:
    """Decides which requests get one credential, and puts it in."""

    # "git" or "gh", if TLS is ended only for that program's connections.
    program = ""

    def covers(self, to: Destination) -> bool:
        """Says whether it may have a secret for a host. TLS is ended only for those."""
        raise NotImplementedError

    async def prepare(self, call: Call) -> None:
        """Changes a request before it is sent. It may raise Reply, Failure or Denied."""

    async def retries(self, call: Call, status: int) -> bool:
        """Hears the server's status. For a call with no body, True sends it again as it now is."""
        return False
