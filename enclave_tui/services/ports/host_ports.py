"""Lets a live sandbox reach one more port of the host's loopback."""

import errno
import socket
from functools import partial
from typing import Any

from enclave_tui.base.errors import EnclaveError
from enclave_tui.decision.decision import Decision
from enclave_tui.decision.grants import new_grant
from enclave_tui.decision.port import Port, port_subject
from enclave_tui.decision.port_grants import settings_with
from enclave_tui.decision.subject import require_confirmation
from enclave_tui.run.granting import grant, grant_as_answered
from enclave_tui.run.services import Service, Services
from enclave_tui.services.ports.forward import Forward
from enclave_tui.services.ports.refusals import HostServers, is_open


class HostPorts(Service):
    def __init__(self, name: str, services: Services) -> None:
        super().__init__(name, services)
        self._servers = HostServers(self.run.plan.backend)
        self._forwards: list[Forward] = []

    async def control(self, message: dict[str, Any]) -> dict[str, Any]:
        wanted = self._subject(message["port"])
        require_confirmation(wanted.danger, message["confirmed"])
        always, restart = bool(message["always"]), message.get("restart") is True
        widen = partial(self._open, wanted)
        return {
            "outcome": await grant(self.services, wanted, widen, always=always, restart=restart)
        }

    async def query(self, message: dict[str, Any]) -> dict[str, Any]:
        if message["query"] != "host_ports.allow" or "port" not in message:
            return await super().query(message)
        wanted = self._subject(message["port"])
        if (decision := self._decide(wanted)).verdict == "ask":
            answer = await self.queue.settle(
                wanted,
                decision,
                again=lambda: self._decide(wanted),
                needs_restart=not self.run.plan.backend.can_widen,
            )
            await grant_as_answered(self.services, wanted, partial(self._open, wanted), answer)
        return {}

    def _subject(self, port: object) -> Port:
        wanted = port_subject(port)
        settings_with(self.run.policy.settings, wanted)
        program = self._servers.program_at(wanted.port) if wanted.port else ""
        return port_subject(port, program or "")

    def _decide(self, wanted: Port) -> Decision:
        if is_open(self.run, wanted):
            return Decision("allow", "it is open")
        fix = f"have `enclave allow --port {wanted.port or 'all'}` run outside"
        return Decision("ask", "it is not in network.host_ports", fix)

    async def _open(self, wanted: Port) -> None:
        run = self.run
        if not is_open(run, wanted):
            port = wanted.port or 0
            try:
                listeners = run.plan.backend.listen_inside(port)
            except OSError as error:
                taken = error.errno == errno.EADDRINUSE
                problem = "a server in the sandbox has it" if taken else error.strerror
                raise EnclaveError(f"Can't open port {port}: {problem}.") from None
            self._forwards.append(Forward(port, listeners, socket.socket))
            run.adopt(run.policy._replace(settings=settings_with(run.policy.settings, wanted)))
            if not self.queue.has_grant(wanted):
                self.queue.remember(new_grant("run", wanted))
            self.queue.reconsider()
        for service in self.services.listening():
            service.on_granted(wanted)
