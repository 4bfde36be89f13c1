"""One end of an HTTP connection inside TLS."""

import socket
import ssl
from contextlib import suppress
from functools import cache

import h11

from enclave_tui.credentials.trust import as_pem, roots
from enclave_tui.services.network.peer import Peer

READ_BYTES = 1 << 18
_RECORD_BYTES = 1 << 14


@cache
def verifying_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["http/1.1"])
    if roots():
        context.load_verify_locations(cadata=as_pem(roots()).decode())
    return context


class TlsPeer(Peer):
    """Works through memory, so that one system call moves many records. A `host` is verified."""

    def __init__(self, connection: socket.socket, context: ssl.SSLContext, host: str = "") -> None:
        super().__init__(connection, h11.CLIENT if host else h11.SERVER)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, not host, host or None)
        self._has_ended = False

    async def handshake(self, start: bytes = b"") -> None:
        self._incoming.write(start)
        while True:
            try:
                return self._tls.do_handshake()
            except ssl.SSLWantReadError:
                pass
            finally:
                await self._flush()
            if not await self._fill():
                raise ConnectionError("it closed the connection during the TLS handshake")

    async def read(self, size: int) -> bytes:
        """Returns all that has arrived, whatever the size, or nothing at the end."""
        pieces: list[bytes] = []
        while True:
            try:
                while self._incoming.pending and not self._has_ended:
                    pieces.append(piece := self._tls.read(_RECORD_BYTES))
                    self._has_ended = not piece
            except ssl.SSLWantReadError:
                pass
            except ssl.SSLZeroReturnError:
                self._has_ended = True
            if pieces or self._has_ended or not await self._fill():
                return b"".join(pieces)

    def is_quiet(self) -> bool:
        return not self._has_ended and super().is_quiet()

    async def write(self, data: bytes) -> int:
        if data:
            self._tls.write(data)
            await self._flush()
        return len(data)

    async def finish(self) -> None:
        with suppress(OSError):
            with suppress(ssl.SSLWantReadError):
                self._tls.unwrap()
            await self._flush()
        await super().finish()

    async def _fill(self) -> int:
        return self._incoming.write(await super().read(READ_BYTES))

    async def _flush(self) -> None:
        await super().write(self._outgoing.read())
