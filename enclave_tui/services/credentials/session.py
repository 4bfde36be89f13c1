"""One connection from the sandbox to a host that has a credential."""

import asyncio
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus

import h11

from enclave_tui.base.errors import EnclaveError
from enclave_tui.credentials.echoes import Echoes, scrubbed
from enclave_tui.run.queue import Denied
from enclave_tui.services.credentials.authority import context_for
from enclave_tui.services.credentials.call import Call, Handler, Reply
from enclave_tui.services.credentials.exchange import Exchange, written_head
from enclave_tui.services.credentials.tls_peer import TlsPeer, verifying_context
from enclave_tui.services.network import heads
from enclave_tui.services.network.dial import CONNECT_SECONDS
from enclave_tui.services.network.heads import Failure
from enclave_tui.services.network.peer import Peer
from enclave_tui.services.network.proxy import IDLE_SECONDS, Interception, next_request
from enclave_tui.settings.domains import BadHost, parse_target

_START_BYTES = 16 << 10
_SETTINGS_FRAME = b"\0\0\0\4\0\0\0\0\0"
# After its length: the type GOAWAY, no flags, no streams, and the error HTTP_1_1_REQUIRED.
_GOAWAY = b"\7\0" + bytes(8) + b"\0\0\0\x0d"


class Session:
    def __init__(
        self,
        taken: Interception,
        handlers: Sequence[Handler],
        echoes: Echoes,
        report: Callable[[str], None],
    ) -> None:
        self._taken, self._handlers, self._echoes, self._report = taken, handlers, echoes, report
        self._to = taken.to._replace(scheme="https")
        self._own_host = self._to.authority.encode()
        self._server: Peer = taken.server
        self._is_secured = False

    async def serve_tunnel(self, hello: bytes) -> None:
        client = TlsPeer(self._taken.client.socket, context_for(self._to.host))
        try:
            async with asyncio.timeout(IDLE_SECONDS):
                await client.handshake(hello)
        except ssl.SSLError:
            self._report(
                f"A program refused the proxy's certificate for {self._to.host}, which has a "
                "credential. Have it trust the roots in $SSL_CERT_FILE."
            )
            return
        await self.serve(client)
        await client.finish()

    async def serve(self, client: Peer, first: tuple[h11.Request, str] | None = None) -> None:
        """Answers a client's requests, or only the `first`, whose URL the proxy has checked."""
        request = None
        try:
            if first:
                request, call = first[0], Call(client, self._to, *first)
                call.keeps_alive = False
                await self._answer(call)
                return
            while request := await next_request(client):
                if request.method == b"PRI":
                    await self._refuse_http2(client)
                    return
                if not await self._answer(self._checked(client, request)):
                    return
                request = None
                client.start_again(keep_unread=True)
        except (Failure, EnclaveError) as error:
            status = 403 if isinstance(error, Denied) else 502
            failure = error if isinstance(error, Failure) else Failure(status, str(error))
            await client.write(failure.response(with_body=not request or request.method != b"HEAD"))
        finally:
            self._server.socket.close()

    def _checked(self, client: Peer, request: h11.Request) -> Call:
        call = Call(client, self._to, request, request.target.decode("ascii"))
        if call.is_chunked and b"content-length" in call.fields:
            raise Failure(400, "the request has both Content-Length and Transfer-Encoding.")
        if not call.target.startswith("/") or "#" in call.target or call.method == "CONNECT":
            raise Failure(400, f"ask {self._to.entry} for a path that starts with a slash.")
        if (host := call.fields.get(b"host", self._own_host)) != self._own_host:
            try:
                name, port = parse_target(host.decode("latin-1"))
            except BadHost:
                name, port = "", None
            if name != self._to.host or port not in (None, self._to.port):
                raise Failure(421, f"this connection leads to {self._to.entry}. Send that as Host.")
        return call

    async def _answer(self, call: Call) -> bool:
        """Answers one request, and returns whether another may follow."""
        call.fetch_start = partial(self._fetch_start, call)
        try:
            for handler in self._handlers:
                await handler.prepare(call)
            while (stays := await self._exchange(call)) is None:
                pass
        except Reply as reply:
            await _send_reply(call, reply)
            return False
        return stays

    async def _exchange(self, call: Call) -> bool | None:
        """Returns whether the client stays, or None if the request must be sent again."""
        is_reused = await self._connect()
        exchange = Exchange(call, self._server, self._echoes, self._taken.tally)
        try:
            if not (response := await exchange.send()):
                if is_reused:
                    # It closed while idle. Clients try again when that happens.
                    raise ConnectionError("the server closed a kept connection")
                raise Failure(502, f"{self._to.entry} sent no valid HTTP response.")
            if response.status_code >= 400:
                if not call.has_body:
                    # A handler that asks watches the client itself.
                    await exchange.close()
                for handler in self._handlers:
                    if await handler.retries(call, response.status_code) and not call.has_body:
                        return None
            await exchange.pass_back(response)
        finally:
            await exchange.close()
            if exchange.server_stays:
                self._server.start_again(keep_unread=False)
            else:
                self._server.socket.close()
        return exchange.client_stays

    async def _fetch_start(self, call: Call, target: str) -> bytes:
        # A kept connection may close at any moment, and so may this one while a card waits.
        if self._is_secured:
            self._server.socket.close()
        await self._connect()
        kept = (b"authorization", b"user-agent")
        headers = [pair for pair in call.headers if pair[0].lower() in kept]
        start = f"GET {target} HTTP/1.1\r\nHost: {self._to.authority}".encode()
        server, body = self._server, b""
        server.expect_response(upgrade=False)
        with server.socket, suppress(OSError, h11.ProtocolError):
            async with asyncio.timeout(CONNECT_SECONDS):
                await server.write(written_head(start, [*headers, (b"Connection", b"close")]))
                head = await server.event()
                if isinstance(head, h11.Response) and head.status_code == 200:
                    while len(body) < _START_BYTES:
                        if not isinstance(event := await server.event(), h11.Data):
                            break
                        body += event.data
        return scrubbed(body, self._echoes)

    async def _connect(self) -> bool:
        """Makes sure of a verified connection, and returns whether it has been used before."""
        if not self._server.is_quiet():
            self._server.socket.close()
            self._server, self._is_secured = await self._taken.dial(), False
        if self._is_secured:
            return True
        try:
            self._server = server = TlsPeer(self._server.socket, verifying_context(), self._to.host)
            async with asyncio.timeout(CONNECT_SECONDS):
                await server.handshake()
        except ssl.SSLCertVerificationError as error:
            problem = (
                f"The certificate of {self._to.entry} can't be verified: {error.verify_message}. "
                "If its authority is your own, start the run with SSL_CERT_FILE naming it."
            )
            self._report(problem)
            raise Failure(502, problem) from None
        except OSError as error:
            problem = str(error) or f"no answer in {CONNECT_SECONDS} seconds"
            raise Failure(502, f"can't start TLS with {self._to.entry}: {problem}.") from None
        self._is_secured = True
        return False

    async def _refuse_http2(self, client: Peer) -> None:
        problem = f"{self._to.host} has a credential, so the proxy speaks only HTTP/1.1 for it."
        self._report(f"A program insisted on HTTP/2. {problem}")
        text = f"enclave: {problem}".encode()
        await client.write(_SETTINGS_FRAME + (8 + len(text)).to_bytes(3) + _GOAWAY + text)


async def _send_reply(call: Call, reply: Reply) -> None:
    # Clients such as git read no answer until they have sent everything.
    await call.body_start(0)
    async for _ in call.body():
        pass
    headers: heads.Headers = [
        (b"Content-Type", reply.content_type.encode()),
        (b"Content-Length", b"%d" % len(reply.body)),
        (b"Connection", b"close"),
    ]
    start = f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}".encode()
    body = b"" if call.method == "HEAD" else reply.body
    await call.client.write(written_head(start, headers) + body)
