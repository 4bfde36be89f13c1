"""One connection from the sandbox: a tunnel, or HTTP requests that are each checked."""

import asyncio
import hmac
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import h11

from enclave_tui.base.errors import EnclaveError
from enclave_tui.process.waiting import stop
from enclave_tui.run.services import Service
from enclave_tui.services.network import heads
from enclave_tui.services.network.dial import Dialer, Server
from enclave_tui.services.network.gate import Gate
from enclave_tui.services.network.heads import Destination, Failure
from enclave_tui.services.network.peer import MAX_HEAD_BYTES, Peer
from enclave_tui.services.network.programs import GitTunnel, is_git
from enclave_tui.services.network.relay import HALF_CLOSED_SECONDS, pass_on, relay, send_at_once
from enclave_tui.services.network.traffic import Tally, Traffic

# How long a client may take to send the whole head of its next request.
IDLE_SECONDS = 120
_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_TLS_HANDSHAKE = b"\x16"


class Interception(NamedTuple):
    """An allowed connection that is handed to an Interceptor."""

    client: Peer
    to: Destination
    # The start of the client's TLS handshake, or its request and path for an https:// URL.
    start: bytes | tuple[h11.Request, str]
    # A connection to the server, without TLS, and the way to open another.
    server: Server
    dial: Callable[[], Awaitable[Server]]
    tally: Tally


class Interceptor(Service):
    """A service that ends TLS for some hosts. It is asked once it is loaded."""

    def covers(self, to: Destination, program: str) -> bool:
        """Says whether it takes a connection. `program` is "git", "gh" or nothing."""
        raise NotImplementedError

    async def intercept(self, taken: Interception) -> None:
        raise NotImplementedError


class ProxyContext(NamedTuple):
    gate: Gate
    dialer: Dialer
    traffic: Traffic
    # What Proxy-Authorization must hold, if anything.
    authorization: bytes
    gh_authorization: bytes
    interceptors: Callable[[], Sequence[Interceptor]]


class Client:
    def __init__(self, parts: ProxyContext, connection: socket.socket) -> None:
        send_at_once(connection)
        self._parts, self._peer = parts, Peer(connection, h11.SERVER)
        # The server of the last request, while it can take another.
        self._kept: tuple[Destination, Server] | None = None
        self._allowed_once: Destination | None = None
        # The destination that it is connected to, when a rule or a grant allowed that.
        self.admitted: Destination | None = None
        self.git_tunnel: GitTunnel | None = None

    async def serve(self) -> None:
        request = None
        try:
            while (request := await next_request(self._peer)) and await self._answer(request):
                request = None
                self._peer.start_again(keep_unread=True)
        except (Failure, EnclaveError) as error:
            failure = error if isinstance(error, Failure) else Failure(500, str(error))
            with_body = not request or request.method != b"HEAD"
            await self._peer.write(failure.response(with_body=with_body))
        finally:
            self._drop_server()
        await self._peer.finish()

    async def _answer(self, request: h11.Request) -> bool:
        """Answers one request, and returns whether another may follow."""
        expected = self._parts.authorization
        given = heads.header(request, b"proxy-authorization")
        is_gh = hmac.compare_digest(given, self._parts.gh_authorization)
        if expected and not (is_gh or hmac.compare_digest(given, expected)):
            raise Failure(407, "send the user name and password that are in $HTTPS_PROXY.")
        to, path = heads.destination_of(request)
        self.admitted = None
        if to == self._allowed_once or await self._parts.gate.admit(to, self._peer.closed):
            self._allowed_once = to
        else:
            self.admitted = to

        tally = self._parts.traffic.of(to.host, to.port)
        program = "git" if is_git(request) else "gh" if is_gh else ""
        for interceptor in self._parts.interceptors():
            if to.scheme != "http" and interceptor.covers(to, program):
                await self._hand_over(interceptor, to, (request, path), tally)
                return False
        if self._kept and self._kept[0] == to and self._kept[1].is_quiet():
            server, reused = self._kept[1], True
        else:
            self._drop_server()
            server, reused = await self._parts.dialer.open(to), False
            self._kept = (to, server)
            tally.add(connections=1)
        if not to.scheme:
            await self._peer.write(_ESTABLISHED)
            self.git_tunnel = GitTunnel(to, tally) if program == "git" else None
            await _join(self._peer, server, self.git_tunnel or tally)
            return False
        exchange = _Exchange(self._peer, server, to, tally)
        await exchange.run(request, path, reused=reused)
        if exchange.server_stays:
            server.start_again(keep_unread=False)
        else:
            self._drop_server()
        return exchange.client_stays

    async def _hand_over(
        self,
        interceptor: Interceptor,
        to: Destination,
        asked: tuple[h11.Request, str],
        tally: Tally,
    ) -> None:
        async def dial() -> Server:
            self._drop_server()
            self._kept = (to, await self._parts.dialer.open(to._replace(scheme="")))
            tally.add(connections=1)
            return self._kept[1]

        client, server, hello = self._peer, await dial(), b""
        if not to.scheme:
            await client.write(_ESTABLISHED)
            async with asyncio.timeout(IDLE_SECONDS):
                hello = client.unread or await client.read(MAX_HEAD_BYTES)
            if not hello.startswith(_TLS_HANDSHAKE):
                tally.add(await server.write(hello))
                await relay(client.socket, server.socket, tally.add)
                return
        await interceptor.intercept(Interception(client, to, hello or asked, server, dial, tally))

    def _drop_server(self) -> None:
        if self._kept:
            self._kept[1].socket.close()
            self._kept = None


async def next_request(peer: Peer) -> h11.Request | None:
    try:
        async with asyncio.timeout(IDLE_SECONDS):
            event = await peer.event()
    except h11.RemoteProtocolError as error:
        if error.error_status_hint == 431:
            raise Failure(431, f"a head may take {MAX_HEAD_BYTES >> 10} KiB.") from None
        problem = f"this is an HTTP proxy, and that is not valid HTTP: {str(error)[:100]}"
        raise Failure(error.error_status_hint, problem) from None
    return event if isinstance(event, h11.Request) else None


class _Exchange:
    """One request and its response. Both bodies stream, and at the same time."""

    def __init__(self, client: Peer, server: Server, to: Destination, tally: Tally) -> None:
        self._client, self._server, self._to, self._tally = client, server, to, tally
        self._request_sent = self._client_finished = False
        self._bad_body = ""
        self.client_stays = self.server_stays = False

    async def run(self, request: h11.Request, path: str, *, reused: bool) -> None:
        proxy, host = self._server.proxy, self._to.authority
        target, login = (f"http://{host}{path}", proxy.headers) if proxy else (path, [])
        async with asyncio.timeout(None) as self._deadline:
            upload = asyncio.create_task(
                self._upload(heads.onward_request(request, target, host, login))
            )
            try:
                response = await self._response_head(request, reused=reused)
                if response.status_code == 101:
                    await stop(upload)
                    await self._send_back(heads.onward_response(response, last=False))
                    self._deadline.reschedule(None)
                    await _join(self._client, self._server, self._tally)
                else:
                    await self._download(request, response)
            finally:
                await stop(upload)

    async def _upload(self, request: h11.Request) -> None:
        try:
            self._tally.add(await self._server.send(request))
            await _copy_body(self._client, self._server, self._tally.add)
            self._request_sent = True
            await self._client.closed()
        except h11.ProtocolError as error:
            self._bad_body = str(error)[:100]
        except OSError:
            pass  # A server may answer, and close, without reading the body.
        self._client_finished = True
        self._count_received(0)
        # The server decides what that means, as it would without us. After an upgrade the relay
        # tells it, once it has passed on what the client sent first.
        if not (self._request_sent and heads.header(request, b"upgrade")):
            with suppress(OSError):
                self._server.socket.shutdown(socket.SHUT_WR)

    async def _response_head(
        self, request: h11.Request, *, reused: bool
    ) -> h11.Response | h11.InformationalResponse:
        try:
            while isinstance(event := await self._server.event(), h11.InformationalResponse):
                if event.status_code == 101:
                    return event
                if request.http_version >= b"1.1":
                    await self._send_back(heads.onward_response(event, last=False))
                await asyncio.sleep(0)
        except (OSError, h11.ProtocolError):
            event = None
        if self._bad_body:
            raise Failure(400, f"the request's body is not valid HTTP: {self._bad_body}")
        if not isinstance(event, h11.Response):
            if reused:
                # It closed while idle. Clients try again when that happens, so let them see it.
                raise ConnectionError("the server closed a kept connection")
            raise Failure(502, f"{self._to.entry} sent no valid HTTP response.")
        if event.status_code == 407 and (proxy := self._server.proxy):
            raise Failure(502, f"the proxy in the host's {proxy.variable} answered 407.")
        return event

    async def _download(
        self, request: h11.Request, response: h11.Response | h11.InformationalResponse
    ) -> None:
        stays = heads.keeps_alive(request) and self._request_sent
        await self._send_back(heads.onward_response(response, last=not stays))
        has_body = request.method != b"HEAD" and response.status_code not in (204, 304)
        if has_body and (length := heads.body_length(response)):
            # It needs no parsing, so it goes the quick way.
            start = self._server.unread
            self._count_received(await self._client.write(start[:length]))
            if length > len(start):
                ends = (self._server.socket, self._client.socket)
                await pass_on(*ends, length - len(start), self._count_received)
            surplus = len(start) > length
        else:
            await _copy_body(self._server, self._client, self._count_received)
            surplus = bool(self._server.unread)
        self.client_stays = stays
        self.server_stays = heads.keeps_alive(response) and not (surplus or self._client_finished)

    async def _send_back(self, head: h11.Event) -> None:
        self._count_received(await self._client.send(head))

    def _count_received(self, size: int) -> None:
        self._tally.add(received=size)
        if self._client_finished and not self._deadline.expired():
            self._deadline.reschedule(asyncio.get_running_loop().time() + HALF_CLOSED_SECONDS)


async def _copy_body(source: Peer, sink: Peer, count: Callable[[int], None]) -> None:
    while isinstance(event := await source.event(), h11.Data):
        count(await sink.send(event))
        await asyncio.sleep(0)
    # Trailers are dropped: a server may merge them into the head that was checked.
    count(await sink.send(h11.EndOfMessage()))


async def _join(client: Peer, server: Peer, tally: Tally | GitTunnel) -> None:
    tally.add(await server.write(client.unread), await client.write(server.unread))
    await relay(client.socket, server.socket, tally.add)
