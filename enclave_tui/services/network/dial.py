"""Opens the connection to a destination that has been allowed."""

import asyncio
import errno
import itertools
import os
import socket
from collections.abc import Awaitable, Callable, Sequence

import h11

from enclave_tui.base.errors import EnclaveError, reason_of
from enclave_tui.process.waiting import ready, receive
from enclave_tui.services.network.heads import Destination, Failure, Headers
from enclave_tui.services.network.peer import Peer
from enclave_tui.services.network.relay import send_at_once
from enclave_tui.settings.domains import is_address
from enclave_tui.settings.upstream import Upstream, Upstreams

CONNECT_SECONDS = 30
# How long an address has to itself before the next is tried beside it.
_HEAD_START_SECONDS = 0.25


class Server(Peer):
    """A connection onward. `proxy` is set if it leads to the host's proxy, which takes URLs."""

    def __init__(self, connection: socket.socket, proxy: Upstream | None = None) -> None:
        super().__init__(connection, h11.CLIENT)
        self.proxy = proxy


class Dialer:
    def __init__(
        self,
        upstreams: Upstreams,
        resolve: Callable[[str], Awaitable[list[str]]],
        permitted: Callable[[Destination, list[str]], list[str]],
        own_socket: Callable[[Destination], socket.socket | None],
    ) -> None:
        self._own_socket = own_socket
        self._upstreams, self._resolve, self._permitted = upstreams, resolve, permitted

    async def open(self, to: Destination) -> Server:
        """Connects to a destination, through the host's proxy if there is one. Raises Failure."""
        try:
            upstream = self._upstreams.choose(*to)
        except EnclaveError as error:
            raise Failure(502, str(error)) from None
        way = f" through the host's {upstream.variable}" if upstream else ""
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                if own := self._own_socket(to):
                    way, inner = " in the sandbox", await connect(to.host, to.port, own)
                    return Server(await _secured(inner, to.host) if to.scheme == "https" else inner)
                if upstream and to.scheme == "http" and upstream.scheme.startswith("http"):
                    return Server(await self._reach(upstream), upstream)
                connection = await (self._through(upstream, to) if upstream else self._direct(to))
                if to.scheme == "https":
                    connection = await _secured(connection, to.host)
                return Server(connection)
        except TimeoutError:
            problem = f"no answer in {CONNECT_SECONDS} seconds"
            raise Failure(504, f"can't reach {to.entry}{way}: {problem}.") from None
        except (OSError, h11.ProtocolError) as error:
            problem = reason_of(error)
            raise Failure(502, f"can't reach {to.entry}{way}: {problem}.") from None

    async def _direct(self, to: Destination) -> socket.socket:
        if is_address(to.host):
            return await connect(to.host, to.port)
        return await connect_to_any(self._permitted(to, await self._resolve(to.host)), to.port)

    async def _reach(self, upstream: Upstream) -> socket.socket:
        """Connects to the host's proxy. The user chose it, so no address rule applies."""
        host = upstream.host
        addresses = [host] if is_address(host) else await self._resolve(host)
        connection = await connect_to_any(addresses, upstream.port)
        return await _secured(connection, host) if upstream.scheme == "https" else connection

    async def _through(self, upstream: Upstream, to: Destination) -> socket.socket:
        connection = await self._reach(upstream)
        try:
            handshake = _http_tunnel if upstream.scheme.startswith("http") else _socks_tunnel
            await handshake(connection, upstream, to)
        except BaseException:
            connection.close()
            raise
        return connection


async def _secured(connection: socket.socket, host: str) -> socket.socket:
    from enclave_tui.services.network.tls import secured

    return await secured(connection, host)


async def connect(address: str, port: int, made: socket.socket | None = None) -> socket.socket:
    connection = made or socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        connection.setblocking(False)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        send_at_once(connection)
        if (error := connection.connect_ex((address, port))) == errno.EINPROGRESS:
            await ready(connection.fileno(), to_write=True)
            error = connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if error:
            raise OSError(error, os.strerror(error))
    except BaseException:
        connection.close()
        raise
    return connection


async def connect_to_any(addresses: Sequence[str], port: int) -> socket.socket:
    """Connects to the first address that answers. IPv4 and IPv6 take turns, in case one fails."""
    first_is_v6 = ":" in addresses[0]
    turns = itertools.zip_longest(
        (each for each in addresses if (":" in each) == first_is_v6),
        (each for each in addresses if (":" in each) != first_is_v6),
    )
    untried = [address for pair in turns for address in pair if address]
    attempts: list[asyncio.Task[socket.socket]] = []
    winner = None
    try:
        while not (winner := next(filter(_succeeded, attempts), None)):
            if untried:
                attempts.append(asyncio.create_task(connect(untried.pop(0), port)))
            if not (running := [attempt for attempt in attempts if not attempt.done()]):
                return attempts[-1].result()
            timeout = _HEAD_START_SECONDS if untried else None
            await asyncio.wait(running, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        return winner.result()
    finally:
        for attempt in attempts:
            if attempt is not winner and not attempt.cancel() and _succeeded(attempt):
                attempt.result().close()


def _succeeded(attempt: asyncio.Task[socket.socket]) -> bool:
    return attempt.done() and not attempt.cancelled() and not attempt.exception()


async def _http_tunnel(connection: socket.socket, upstream: Upstream, to: Destination) -> None:
    http, target = h11.Connection(h11.CLIENT), str(to.entry)
    headers: Headers = [(b"Host", target.encode()), *upstream.headers]
    head = http.send(h11.Request(method="CONNECT", target=target, headers=headers)) or b""
    await asyncio.get_running_loop().sock_sendall(connection, head)
    while not isinstance(reply := http.next_event(), h11.Response):
        if reply is h11.NEED_DATA:
            # A byte at a time, as what follows the head belongs to the tunnel.
            http.receive_data(await _exactly(connection, 1))
    if not 200 <= reply.status_code < 300:
        raise ConnectionError(f"it answered {reply.status_code}")


async def _socks_tunnel(connection: socket.socket, upstream: Upstream, to: Destination) -> None:
    async def exchange(message: bytes) -> int:
        await asyncio.get_running_loop().sock_sendall(connection, message)
        return (await _exactly(connection, 2))[1]

    def counted(text: bytes) -> bytes:
        return bytes([len(text[:255])]) + text[:255]

    # Method 0 needs no login, and 2 is a user name and password.
    method = await exchange(b"\5" + counted(b"\0\2" if upstream.user else b"\0"))
    login = b"\1" + counted(upstream.user) + counted(upstream.password)
    if method and (method != 2 or await exchange(login)):
        raise ConnectionError("it refused the login")
    if status := await exchange(b"\5\1\0\3" + counted(to.host.encode()) + to.port.to_bytes(2)):
        raise ConnectionError(f"it answered with SOCKS error {status}")
    # The rest is the address that it used, of one of three types, and a port.
    _, kind, first = await _exactly(connection, 3)
    await _exactly(connection, {1: 3, 4: 15}.get(kind, first) + 2)


async def _exactly(connection: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := await receive(connection, size - len(data))):
            raise ConnectionError("it closed the connection")
        data += more
    return data
