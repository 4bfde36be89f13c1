"""Credentials, as a part of a run."""

import asyncio
import socket
from contextlib import suppress
from functools import cached_property
from typing import Any

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.recent import Recent
from enclave_tui.base.text import visible
from enclave_tui.credentials.echoes import Echoes
from enclave_tui.protocol.ssh_client import ERRORS, FAILED, OUTPUT, STATUS, frame
from enclave_tui.protocol.wire import BadRequest, check_strings
from enclave_tui.run.services import Services
from enclave_tui.services.credentials.call import Handler
from enclave_tui.services.credentials.consent import Consent
from enclave_tui.services.credentials.git_https import PLACEHOLDER, GitHandler
from enclave_tui.services.credentials.handlers import HandlerContext, RegistryHandler, TokenHandler
from enclave_tui.services.credentials.launch import REGISTRIES, TOKENS
from enclave_tui.services.credentials.pushes import Pushes
from enclave_tui.services.credentials.signing import sign, users_key
from enclave_tui.services.network.heads import Destination
from enclave_tui.services.network.proxy import Interception, Interceptor
from enclave_tui.settings.domains import BadHost

_MAX_PROBLEMS = 20


class Credentials(Interceptor):
    def __init__(self, name: str, services: Services) -> None:
        super().__init__(name, services)
        self._context = HandlerContext(
            self.run, Consent(self.queue), Pushes(self.queue), Echoes(), self._report
        )
        # Each request passes through those that cover its host, in this order.
        self._handlers: list[Handler] = [TokenHandler(self._context, each) for each in TOKENS]
        for registry in REGISTRIES:
            # The tool itself can't reach a host with such a name.
            with suppress(BadHost):
                self._handlers.append(RegistryHandler(self._context, registry))
        self._git = GitHandler(self._context)
        self._handlers.append(self._git)
        self._reported: set[str] = set()
        self._untold: Recent[str, None] = Recent(3)

    def covers(self, to: Destination, program: str) -> bool:
        return any(each.program in ("", program) and each.covers(to) for each in self._handlers)

    async def query(self, message: dict[str, Any]) -> dict[str, Any]:
        match message:
            case {
                "query": "credentials.git",
                "host": str(host),
                "path": str(path),
                "user": str(user),
            }:
                check_strings([host, path, user])
                return await self._lend_git(host, path, user)
            case {"query": "credentials.gh"}:
                self._require_proxy()
                return self._gh_setup
            case {"query": "credentials.key", "form": str(form), "key": str(key)}:
                return {"known": bool(users_key(self.run, form, key))}
            case {"query": "credentials.sign", "form": "ssh" | "openpgp" as form, "key": str(key)}:
                return {"signature": await self._sign(form, key, message.get("commit", ""))}
        return await super().query(message)

    async def _sign(self, form: str, key: str, digits: str) -> str:
        try:
            commit = bytes.fromhex(digits)
        except (TypeError, ValueError):
            raise BadRequest("commit must be in hexadecimal.") from None
        try:
            return await sign(self.run, self.queue, form, key, commit)
        except EnclaveError as error:
            # Older versions of git hide all that gpg says, and why a tag got no signature.
            if form == "openpgp" or commit.startswith(b"object "):
                self._report(f"Git got no signature: {error}")
            raise

    async def _lend_git(self, host: str, path: str, user: str) -> dict[str, Any]:
        try:
            self._require_proxy()
            to = await self._git.offer(host, path, user)
        except EnclaveError as error:
            return {"refusal": visible(str(error))}
        for service in self.services.listening():
            await service.on_git_login(to.host, to.port)
        return {"placeholder": PLACEHOLDER}

    @cached_property
    def _gh_setup(self) -> dict[str, object]:
        from enclave_tui.services.credentials.gh import GhHandler, gh_hosts, gh_setup

        handlers = [GhHandler(self._context, host, self._git) for host in gh_hosts(self.run.policy)]
        self._handlers += handlers
        return gh_setup(self.run.policy, handlers)

    async def attach(self, message: dict[str, Any], connection: socket.socket) -> None:
        from enclave_tui.services.credentials.git_ssh import SshSession, remote_of

        send = asyncio.get_running_loop().sock_sendall
        try:
            self._require_proxy()
            match message:
                case {"server": str(server), "port": int(port), "command": str(command)}:
                    session = SshSession(
                        self._context, connection, remote_of(server, port, command)
                    )
                case _:
                    raise BadRequest("it needs a server, a port and a command.")
            await send(connection, frame(OUTPUT, b""))
            await session.serve(version_2=message.get("version_2") is True)
        except EnclaveError as error:
            text = f"enclave: {visible(str(error))}\n".encode()
            await send(connection, frame(ERRORS, text) + frame(STATUS, bytes([FAILED])))

    def _require_proxy(self) -> None:
        if self.run.policy.network != "allowlist":
            raise EnclaveError('The host lends its logins only with network.mode = "allowlist".')

    async def intercept(self, taken: Interception) -> None:
        # This imports `cryptography`, which git over SSH never needs.
        from enclave_tui.services.credentials.session import Session

        # Git may get its placeholder while this connection is open.
        handlers = [each for each in self._handlers if each is self._git or each.covers(taken.to)]
        session = Session(taken, handlers, self._context.echoes, self._report)
        if isinstance(taken.start, bytes):
            await session.serve_tunnel(taken.start)
        else:
            await session.serve(taken.client, taken.start)

    def advice(self, output: str) -> list[str]:
        problems = [f"The sandbox's proxy: {problem}" for problem in self._untold]
        self._untold.clear()
        return problems

    def _report(self, problem: str) -> None:
        problem = visible(problem)
        self._untold[problem] = None
        if problem not in self._reported and len(self._reported) < _MAX_PROBLEMS:
            self._reported.add(problem)
            self.run.notices.give(problem)
