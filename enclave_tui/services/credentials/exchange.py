"""Sends one request on, and its response back without the secrets that it may echo.

h11 reads both heads. They are written by hand, which takes a third off the time of a request.
"""

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import suppress

import h11

from enclave_tui.credentials.echoes import Echoes, FrameScrubber, Inflater, Scrubber, scrubbed
from enclave_tui.process.waiting import stop
from enclave_tui.services.credentials.call import Call
from enclave_tui.services.credentials.tls_peer import READ_BYTES
from enclave_tui.services.network import heads
from enclave_tui.services.network.heads import Failure, Headers
from enclave_tui.services.network.peer import Peer
from enclave_tui.services.network.traffic import Tally

Response = h11.Response | h11.InformationalResponse

# Most responses come sooner, and need no task that watches for the client to leave.
_WATCH_AFTER_SECONDS = 0.05
_UPGRADE = [(b"Connection", b"Upgrade"), (b"Upgrade", b"websocket")]
_READABLE_ENCODINGS = (b"gzip", b"x-gzip", b"deflate")
_LAST_CHUNK = b"0\r\n\r\n"


class Exchange:
    def __init__(self, call: Call, server: Peer, echoes: Echoes, tally: Tally) -> None:
        self._call, self._client, self._server = call, call.client, server
        self._echoes, self._tally = echoes, tally
        self._upload: asyncio.Task[None] | None = None
        self._is_sent = not call.has_body
        self.client_stays = self.server_stays = False

    async def send(self) -> Response | None:
        """Sends the request, and returns the response's head, or None if no valid one came."""
        call, loop = self._call, asyncio.get_running_loop()
        self._task = asyncio.current_task()
        self._timer = loop.call_later(0 if call.has_body else _WATCH_AFTER_SECONDS, self._watch)
        # Only what can be searched for echoes is asked for.
        headers = heads.without(call.headers, b"accept-encoding", b"sec-websocket-extensions")
        takes_gzip = b"gzip" in call.fields.get(b"accept-encoding", b"")
        headers.append((b"Accept-Encoding", b"gzip" if takes_gzip else b"identity"))
        start = f"{call.method} {call.target} HTTP/1.1\r\nHost: {call.to.authority}".encode()
        head = written_head(start, headers + _UPGRADE if call.is_websocket else headers)
        self._server.expect_response(upgrade=call.is_websocket)
        with suppress(OSError, h11.ProtocolError):
            self._tally.add(await self._server.write(head))
            while isinstance(event := await self._server.event(), Response):
                if event.status_code == 101 or event.status_code >= 200:
                    return event
                if call.takes_chunks:
                    await self._send_back(self._head(event, heads.end_to_end(event)))
                await asyncio.sleep(0)
        return None

    async def close(self) -> None:
        self._timer.cancel()
        if self._upload:
            await stop(self._upload)

    def _watch(self) -> None:
        self._upload = asyncio.create_task(self._send_body())

    async def _send_body(self) -> None:
        """Sends the body, and ends the connection's task when the client leaves."""
        call = self._call
        with suppress(OSError, Failure):
            async for piece in call.body():
                try:
                    self._tally.add(await self._server.write(_framed(piece, call.is_chunked)))
                except OSError:
                    return  # A server may answer, and close, without reading the body.
            if call.is_chunked:
                await self._server.write(_LAST_CHUNK)
            self._is_sent = True
            await self._client.closed()
        if self._task:
            self._task.cancel()

    async def pass_back(self, response: Response) -> None:
        call, fields = self._call, heads.fields(response)
        headers = heads.end_to_end(response, fields)
        if response.status_code == 101:
            await self.close()
            await self._send_back(self._head(response, headers + _UPGRADE))
            await self._join()
            return
        has_body = call.method != "HEAD" and response.status_code not in (204, 304)
        encoding = fields.get(b"content-encoding", b"").lower() if has_body else b""
        is_encoded = encoding not in (b"", b"identity")
        if is_encoded and encoding not in _READABLE_ENCODINGS:
            problem = "answered in an encoding that wasn't asked for, and that could hide a secret"
            raise Failure(502, f"{call.to.entry} {problem}.")
        has_length = b"content-length" in fields and b"transfer-encoding" not in fields
        is_counted = has_length and not is_encoded
        if has_body and not is_counted:
            headers = heads.without(
                headers, b"content-length", b"transfer-encoding", b"content-encoding"
            )
            headers += [(b"Transfer-Encoding", b"chunked")] if call.takes_chunks else []
        stays = call.keeps_alive and call.is_read
        head = self._head(response, headers if stays else [*headers, (b"Connection", b"close")])
        if has_body and not is_counted:
            await self._send_back(head)
            surplus = await self._pass_stream(Inflater() if is_encoded else None)
        else:
            surplus = await self._pass_counted(
                head, int(fields[b"content-length"]) if has_body else 0
            )
        self.client_stays = stays
        self.server_stays = self._is_sent and heads.keeps_alive(response, fields) and not surplus

    async def _pass_counted(self, head: bytes, left: int) -> bool:
        """Passes on a body of a known length, and returns whether the server sent more."""
        scrubber, data = Scrubber(self._echoes), self._server.unread
        while True:
            await self._send_back(head + scrubber.feed(data[:left], last=len(data) >= left))
            head, left = b"", left - len(data)
            if left <= 0:
                return left < 0
            if len(data) > READ_BYTES // 2:
                await asyncio.sleep(0)
            if not (data := await self._server.read(READ_BYTES)):
                raise ConnectionError("the body was cut short")

    async def _pass_stream(self, inflater: Inflater | None) -> bool:
        scrubber, in_chunks = Scrubber(self._echoes), self._call.takes_chunks
        async for piece in self._pieces(inflater):
            await self._send_back(_framed(scrubber.feed(piece), in_chunks))
            await asyncio.sleep(0)
        rest = _framed(scrubber.feed(b"", last=True), in_chunks)
        await self._send_back(rest + _LAST_CHUNK if in_chunks else rest)
        return bool(self._server.unread)

    async def _pieces(self, inflater: Inflater | None) -> AsyncIterator[bytes]:
        try:
            while isinstance(event := await self._server.event(), h11.Data):
                for piece in inflater.feed(event.data) if inflater else [bytes(event.data)]:
                    yield piece
        except zlib.error:
            raise ConnectionError("the body can't be decompressed") from None

    async def _join(self) -> None:
        """Joins the two ends of a WebSocket until one of them closes."""

        async def outward() -> None:
            with suppress(OSError):
                self._tally.add(await self._server.write(self._client.unread))
                while data := await self._client.read(READ_BYTES):
                    self._tally.add(await self._server.write(data))
                    await asyncio.sleep(0)

        async def inward() -> None:
            frames = FrameScrubber(self._echoes)
            with suppress(OSError, ValueError):
                await self._send_back(frames.feed(self._server.unread))
                while data := await self._server.read(READ_BYTES):
                    await self._send_back(frames.feed(data))
                    await asyncio.sleep(0)

        tasks = [asyncio.create_task(outward()), asyncio.create_task(inward())]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await stop(*tasks)

    def _head(self, response: Response, headers: Headers) -> bytes:
        start = b"HTTP/1.1 %d %b" % (response.status_code, response.reason)
        return scrubbed(written_head(start, headers), self._echoes)

    async def _send_back(self, data: bytes) -> None:
        self._tally.add(received=await self._client.write(data))


def written_head(start: bytes, headers: Headers) -> bytes:
    return b"\r\n".join([start, *map(b": ".join, headers), b"", b""])


def _framed(piece: bytes, in_chunks: bool) -> bytes:
    return b"%x\r\n%b\r\n" % (len(piece), piece) if piece and in_chunks else piece
