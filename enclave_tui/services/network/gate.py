"""Lets connections through, refuses them, or holds them behind one request for each host."""

import asyncio
import re
import socket
import time
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, NamedTuple

from enclave_tui.base import addresses, data
from enclave_tui.base.recent import Recent
from enclave_tui.base.text import visible
from enclave_tui.decision.connection import address_denial, decide_connection
from enclave_tui.decision.decision import Decision
from enclave_tui.decision.kinds import Connection
from enclave_tui.policy.agents import is_telemetry
from enclave_tui.process.waiting import stop
from enclave_tui.protocol import directory
from enclave_tui.run.queue import Denied
from enclave_tui.run.services import Services
from enclave_tui.sandbox.backends import has_own_loopback
from enclave_tui.services.network.heads import Destination, Failure
from enclave_tui.services.network.traffic import MAX_HOSTS, Traffic
from enclave_tui.settings.domains import DEFAULT_PORTS, DomainEntry, entry_for, wildcard_for

if TYPE_CHECKING:
    from enclave_tui.sandbox.linux.netns import SocketMaker

# Tools retry at once. For this long they get the user's denial again, and raise no request.
DENIAL_SECONDS = 10
# How long "once", given ahead of time, waits for its connection.
ONCE_SECONDS = 300

Gone = Callable[[], Coroutine[Any, Any, object]]


_KEPT = 5
# What is left of a refused CONNECT in the words of curl, git, pip, uv, Go and Node.
_SIGNS = re.compile(r"\b403\b|proxy|tunnel|fetch failed", re.IGNORECASE)


class Refusals:
    def __init__(self) -> None:
        self._untold: Recent[str, str] = Recent(_KEPT)

    def add(self, host: str, message: str) -> None:
        self._untold[host] = message

    def behind(self, output: str) -> list[str]:
        """Returns the refusals that a command's output points to, each only once."""
        named = [host for host in self._untold if host in output]
        hosts = named or (list(self._untold) if _SIGNS.search(output) else [])
        return [f"The sandbox's proxy: {visible(self._untold.pop(host))}" for host in hosts]

    def forget(self) -> None:
        self._untold.clear()


class _Outcome(NamedTuple):
    # Why it was refused, or nothing.
    refusal: str
    by: str
    time: float


class _Question:
    def __init__(self, answered: "asyncio.Task[str | Denied]") -> None:
        # The choice that allows, or the refusal.
        self.answered = answered
        self.waiters = 0


class Gate:
    def __init__(self, services: Services, traffic: Traffic) -> None:
        self._services, self._queue, self._traffic = services, services.queue, traffic
        self.refusals = Refusals()
        self._questions: dict[DomainEntry, _Question] = {}
        # What was last logged, so that a repeat isn't.
        self._outcomes: Recent[DomainEntry, _Outcome] = Recent(MAX_HOSTS)
        self._bad_addresses: Recent[DomainEntry, None] = Recent(MAX_HOSTS)
        # Allowed once ahead of time, and until when.
        self._allowed_once: dict[DomainEntry, float] = {}
        self._maker: SocketMaker | None = None

    async def admit(self, to: Destination, gone: Gone) -> bool:
        """Wait until a connection is allowed, and return whether only once. Raises Failure.

        While it is held, `gone` returning withdraws it, with a ConnectionError.
        """
        if self._is_own_loopback(to):
            return True
        target, decision = to.entry, self._decide(to.entry)
        if decision.verdict == "ask":
            target = _as_listed(target)
            if time.monotonic() < self._allowed_once.pop(target, 0):
                return True
        try:
            return await self._settle(target, decision, gone) == "once"
        except Denied as refusal:
            raise self._refuse(to, target, str(refusal), decision) from None

    async def ask_ahead(self, target: DomainEntry) -> None:
        """Ask before connecting, for `enclave allow` inside the sandbox. Raises Denied."""
        decision = self._decide(target)
        if decision.verdict == "ask":
            target = _as_listed(target)
        if await self._settle(target, decision, asyncio.Event().wait) == "once":
            self._allowed_once[target] = time.monotonic() + ONCE_SECONDS

    def allows(self, target: DomainEntry) -> bool:
        return self._decide(target).verdict == "allow"

    def own_socket(self, to: Destination) -> socket.socket | None:
        """Return a socket in the sandbox's own network, if that is where a destination lies."""
        if not self._is_own_loopback(to):
            return None
        from enclave_tui.sandbox.linux.netns import SocketMaker

        self._maker = self._maker or SocketMaker(self._services.run.launched.init_pid or 0)
        return self._maker.socket(socket.AF_INET6)

    def _is_own_loopback(self, to: Destination) -> bool:
        # Python and Node pass the proxy only for "[::1]" in NO_PROXY, which httpx can't parse.
        policy = self._services.run.policy
        return to.host == "::1" and has_own_loopback(policy) and not self.allows(to.entry)

    def permitted(self, to: Destination, found: list[str]) -> list[str]:
        """Return the addresses of a name that may be reached. Raises Failure if none may."""
        policy, own = self._services.run.policy, addresses.own_addresses()
        denials = {each: address_denial(policy, to.entry, each, own) for each in found}
        denial = denials[found[0]]
        if not denial or not all(denials.values()):
            return [address for address in found if not denials[address]]
        message = f"denied: {denial.reason}. To allow it, {denial.fix}."
        if to.entry not in self._bad_addresses:
            self._bad_addresses[to.entry] = None
            self._queue.record("denied", Connection(*to.entry), message, "rule")
        raise self._refuse(to, to.entry, message, denial, advice=f"To allow it, {denial.fix}.")

    def announce(self, granted: Connection) -> None:
        self.refusals.forget()
        for service in self._services.listening():
            service.on_granted(granted)

    def _decide(self, target: DomainEntry) -> Decision:
        if target.port is None:
            plain, secure = (self._decide(DomainEntry(target.host, port)) for port in DEFAULT_PORTS)
            return plain if plain.verdict == "ask" else secure
        policy, host, port = self._services.run.policy, target.host, target.port
        decision = decide_connection(policy, (), host, port)
        # Grants are read from the disk, so only when they could change the verdict.
        if decision.verdict == "allow":
            return decision
        return decide_connection(policy, self._queue.grants(), host, port)

    async def _settle(self, target: DomainEntry, decision: Decision, gone: Gone) -> str:
        """Return the user's choice, if there was one."""
        last = self._outcomes.get(_as_listed(target))
        if last and target not in self._questions and self._still_holds(last, decision):
            outcome = Denied(last.refusal, last.by) if last.refusal else ""
        elif decision.verdict == "ask":
            outcome = await self._hold(target, decision, gone)
        else:
            outcome = await self._put_to_queue(target, decision)
        if isinstance(outcome, Denied):
            raise Denied(str(outcome), outcome.by)
        return outcome

    def _still_holds(self, last: _Outcome, decision: Decision) -> bool:
        if decision.verdict != "ask":
            return not last.refusal if decision.verdict == "allow" else last.by == "deny rule"
        if last.by == "nobody":
            return not self._queue.watchers and not directory.panel_sockets()
        denied_by_user = bool(last.refusal) and last.by == "user"
        return denied_by_user and time.monotonic() < last.time + DENIAL_SECONDS

    async def _hold(self, target: DomainEntry, decision: Decision, gone: Gone) -> str | Denied:
        question = self._questions.get(target)
        if not question or question.answered.done():
            question = _Question(asyncio.create_task(self._put_to_queue(target, decision)))
            self._questions[target] = question
        question.waiters += 1
        left = asyncio.create_task(gone())
        try:
            await asyncio.wait([question.answered, left], return_when=asyncio.FIRST_COMPLETED)
        finally:
            question.waiters -= 1
            answered = question.answered.done()
            if (answered or not question.waiters) and self._questions.get(target) is question:
                del self._questions[target]
                question.answered.cancel()
            await stop(left)
        if not answered:
            raise ConnectionError("the client has left")
        return question.answered.result()

    async def _put_to_queue(self, target: DomainEntry, decision: Decision) -> str | Denied:
        asks = decision.verdict == "ask"
        asked = Connection(*target, wildcard_for(target.host) if asks else "")
        try:
            answer = await self._queue.settle(asked, decision, again=lambda: self._decide(target))
        except Denied as refusal:
            by = refusal.by if asks else "deny rule"
            self._outcomes[_as_listed(target)] = _Outcome(str(refusal), by, time.monotonic())
            return refusal
        self._outcomes[_as_listed(target)] = _Outcome("", "", 0)
        if answer.choice != "once":
            self.announce(asked.widened(answer.prefix)[0] if answer.prefix > 0 else asked)
        # A request that a new grant released is answered "once" too.
        return answer.choice if asks and self._decide(target).verdict == "ask" else ""

    def _refuse(
        self, to: Destination, shown: DomainEntry, message: str, why: Decision, advice: str = ""
    ) -> Failure:
        self._traffic.of(to.host, to.port).add(refused=1)
        if why.fix not in message:
            message = f"{message.removesuffix('.')}. To allow it, {why.fix}."
        failure = Failure(403, f"{to.entry} {message}")
        # It would be there at every start, and nobody misses it.
        is_quiet = to.host in data.load("builtin/domains")["quiet"]
        if not is_quiet and not is_telemetry(self._services.run.policy.agents, to.host):
            for service in self._services.listening("refused"):
                service.on_refused("connect", str(shown), why.reason, advice)
            self.refusals.add(to.host, str(failure))
        return failure


def _as_listed(target: DomainEntry) -> DomainEntry:
    """Makes ports 80 and 443 one question, as they are one entry. A redirect then asks nothing."""
    return entry_for(target.host, target.port) if target.port else target
