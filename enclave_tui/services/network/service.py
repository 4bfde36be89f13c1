"""The proxy, as a part of a run."""

import asyncio
import os
import socket
from contextlib import suppress
from functools import cache
from typing import Any

import h11

from enclave_tui.base.errors import EnclaveError
from enclave_tui.decision.connection import entry_refusal
from enclave_tui.decision.grants import new_grant
from enclave_tui.decision.kinds import Connection
from enclave_tui.process.waiting import accept, stop
from enclave_tui.run.services import Service, Services
from enclave_tui.services.network.descriptors import raise_limit
from enclave_tui.services.network.dial import Dialer
from enclave_tui.services.network.gate import Gate
from enclave_tui.services.network.heads import Failure
from enclave_tui.services.network.launch import credential
from enclave_tui.services.network.programs import GitTunnel, gh_login
from enclave_tui.services.network.proxy import Client, Interceptor, ProxyContext
from enclave_tui.services.network.resolver import Resolver
from enclave_tui.services.network.traffic import Traffic, TrafficRow
from enclave_tui.settings.domains import parse_entry
from enclave_tui.settings.upstream import Upstreams, basic

MAX_CONNECTIONS = 2000


class Network(Service):
    def __init__(self, name: str, services: Services) -> None:
        super().__init__(name, services)
        self._resolver, self._traffic = Resolver(), Traffic(self.update)
        self._gate = Gate(services, self._traffic)
        login = credential(self.run.policy).encode()
        dialer = Dialer(
            Upstreams(os.environ), self._resolver, self._gate.permitted, self._gate.own_socket
        )
        as_gh = basic(gh_login(self.run.policy).encode())
        self._parts = ProxyContext(
            self._gate, dialer, self._traffic, login and basic(login), as_gh, self._interceptors
        )
        self._clients: dict[Client, asyncio.Task[None]] = {}

    def _interceptors(self) -> list[Interceptor]:
        listening = self.services.listening("connecting")
        return [each for each in listening if isinstance(each, Interceptor)]

    async def serve(self, descriptor: int, label: str) -> None:
        # Each takes two descriptors, and the rest of the run needs some.
        limit = min(MAX_CONNECTIONS, raise_limit() * 3 // 8)
        busy = Failure(503, f"{limit} connections are open, which is the limit.").response()
        with socket.socket(fileno=descriptor) as listener:
            listener.setblocking(False)
            while True:
                connection = await accept(listener)
                if len(self._clients) < limit:
                    client = Client(self._parts, connection)
                    self._clients[client] = self.services.spawn(self._serve_one(client, connection))
                else:
                    with connection, suppress(OSError):
                        connection.send(busy)
                        connection.recv(1 << 16)

    async def _serve_one(self, client: Client, connection: socket.socket) -> None:
        try:
            # One end has gone, stalled or broken a body off. The other sees it close.
            with connection, suppress(OSError, h11.ProtocolError):
                await client.serve()
        finally:
            del self._clients[client]

    async def on_git_login(self, host: str, port: int) -> None:
        """End git's idle tunnels to the server, or its placeholder would go through one."""

        async def end(tunnel: GitTunnel, task: "asyncio.Task[None]") -> None:
            if await tunnel.falls_idle():
                await stop(task)

        tunnels = [(client.git_tunnel, task) for client, task in self._clients.items()]
        await asyncio.gather(
            *(end(each, task) for each, task in tunnels if each and each.to.entry == (host, port))
        )

    def on_revoked(self) -> None:
        """End the connections that no rule or grant allows any more."""
        allows = cache(self._gate.allows)
        for client, task in self._clients.items():
            if client.admitted and not allows(client.admitted.entry):
                task.cancel()

    def advice(self, output: str) -> list[str]:
        return self._gate.refusals.behind(output)

    async def control(self, message: dict[str, Any]) -> dict[str, Any]:
        match message:
            case {"op": "network.allow", "entry": str(text)}:
                self._require_allowlist()
                entry = parse_entry(text)
                if problem := entry_refusal(self.run.policy, entry):
                    raise EnclaveError(problem)
                if not self.queue.has_grant(connection := Connection(*entry)):
                    self.queue.remember(new_grant("run", connection))
                # The grant may have just been stored for the project.
                self.queue.reconsider()
                self._gate.announce(connection)
                self.queue.record("allowed", connection, "granted", "user", "run")
                return {"allowed": str(entry)}
        return await super().control(message)

    async def query(self, message: dict[str, Any]) -> dict[str, Any]:
        match message:
            case {"query": "network.allow", "host": str(text)}:
                self._require_allowlist()
                entry = parse_entry(text)
                if entry.host.startswith("*"):
                    raise EnclaveError("Ask for one host. The user can allow its whole domain.")
                await self._gate.ask_ahead(entry)
                return {"allowed": str(entry)}
        return await super().query(message)

    def _require_allowlist(self) -> None:
        if self.run.policy.network == "none":
            raise EnclaveError(
                'This run has no network. Start it again with network.mode = "allowlist".'
            )

    def snapshot(self) -> list[TrafficRow] | None:
        return self._traffic.rows() or None

    def close(self) -> list[str]:
        self._resolver.close()
        return []
