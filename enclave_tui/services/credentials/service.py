"""Credentials, as a part of a run."""

from contextlib import suppress

from enclave_tui.base.recent import Recent
from enclave_tui.base.text import visible
from enclave_tui.credentials.echoes import Echoes
from enclave_tui.run.services import Services
from enclave_tui.services.credentials.call import Handler
from enclave_tui.services.credentials.consent import Consent
from enclave_tui.services.credentials.handlers import HandlerContext, RegistryHandler, TokenHandler
from enclave_tui.services.credentials.launch import REGISTRIES, TOKENS
from enclave_tui.services.network.heads import Destination
from enclave_tui.services.network.proxy import Interception, Interceptor
from enclave_tui.settings.domains import BadHost

_MAX_PROBLEMS = 20


class Credentials(Interceptor):
    def __init__(self, name: str, services: Services) -> None:
        super().__init__(name, services)
        self._context = HandlerContext(self.run, Consent(self.queue), Echoes(), self._report)
        # Each request passes through those that cover its host, in this order.
        self._handlers: list[Handler] = [TokenHandler(self._context, each) for each in TOKENS]
        for registry in REGISTRIES:
            # The tool itself can't reach a host with such a name.
            with suppress(BadHost):
                self._handlers.append(RegistryHandler(self._context, registry))
        self._reported: set[str] = set()
        self._untold: Recent[str, None] = Recent(3)

    def covers(self, to: Destination) -> bool:
        return any(handler.covers(to) for handler in self._handlers)

    async def intercept(self, taken: Interception) -> None:
        # This imports `cryptography`, which a run that only tunnels never needs.
        from enclave_tui.services.credentials.session import Session

        handlers = [handler for handler in self._handlers if handler.covers(taken.to)]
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
