"""The requests that wait for an answer, and the answers that are remembered."""

import asyncio
import itertools
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from enclave_tui.base.errors import EnclaveError
from enclave_tui.decision.decision import Decision
from enclave_tui.decision.grants import Grant, GrantStore, grant_from, new_grant
from enclave_tui.decision.request import Answer, Request
from enclave_tui.decision.subject import Subject, require_confirmation
from enclave_tui.protocol import directory
from enclave_tui.protocol.log import Entry
from enclave_tui.run.supervisor import Run

MAX_WAITING = 64
# Decides on a waiting request once more.
Again = Callable[[], Decision]


class Denied(EnclaveError):
    """A refusal, whose message is for the requester."""

    def __init__(self, message: str, by: str = "rule") -> None:
        super().__init__(message)
        self.by = by


class _Waiting(NamedTuple):
    request: Request
    # The answer, and who gave it.
    answered: asyncio.Future[tuple[Answer, str]]
    again: Again | None


class RequestQueue:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._numbers = itertools.count(1)
        self._waiting: dict[str, _Waiting] = {}
        self._store = GrantStore(run.policy.workspace)
        self.run_grants = [grant_from(each) for each in run.handover.grants] if run.handover else []
        self.watchers: set[Callable[[dict[str, Any]], None]] = set()
        # A notice for each request that has expired unseen, for the next panel.
        self.missed: deque[Entry] = deque(maxlen=MAX_WAITING)

    @property
    def requests(self) -> list[Request]:
        return [waiting.request for waiting in self._waiting.values()]

    def grants(self) -> list[Grant]:
        return self.run_grants + self._store.all()

    def publish(self, message: dict[str, Any]) -> None:
        for watcher in list(self.watchers):
            watcher(message)

    def has_grant(self, subject: Subject) -> bool:
        return any(grant.subject.identity() == subject.identity() for grant in self.grants())

    def record(self, event: str, subject: Subject, detail: str, by: str, choice: str = "") -> None:
        """Log that a subject was allowed or denied. Raises if that must be logged, and can't be."""
        data = subject.logged() | ({"choice": choice} if choice else {})
        required = event == "allowed" and subject.must_be_logged
        self._run.record(
            event, subject.summary(), detail, subject.kind, by, data, required=required
        )

    async def settle(
        self,
        subject: Subject,
        decision: Decision,
        *,
        again: Again | None = None,
        logged: str = "",
        needs_restart: bool = False,
    ) -> Answer:
        """Return an answer that allows, or raise Denied. Cancelling it withdraws the request.

        While it waits, each new grant calls `again`, and an allow from that releases it.
        `logged` follows the reason in the log.
        """
        answer, by, reason = Answer("once"), decision.by, decision.reason
        try:
            if decision.verdict == "deny":
                fix = f" To allow it, {decision.fix}." if decision.fix else ""
                raise Denied(f"denied: {reason.rstrip('.')}.{fix}", by)
            if decision.verdict != "allow":
                answer, by = await self._ask(subject, decision, again, needs_restart)
                reason = f"answered {answer.choice}" if by == "user" else "a new grant covers it"
        except Denied as refusal:
            self.record("denied", subject, str(refusal), refusal.by)
            raise
        except asyncio.CancelledError:
            self._run.record("withdrawn", subject.summary(), kind=subject.kind)
            raise
        detail = f"{reason}: {logged}" if logged else reason
        self.record("allowed", subject, detail, by, answer.choice)
        return answer

    async def _ask(
        self, subject: Subject, why: Decision, again: Again | None, needs_restart: bool
    ) -> tuple[Answer, str]:
        # A run in a pane is expected to be left alone, and a panel may come back in time.
        if not (directory.call_panels() or self.watchers or self._run.pane):
            raise Denied(
                f"not allowed: {why.reason}, and no panel is attached to ask. "
                f"Open `enclave-tui` and try again{f', or {why.fix}' if why.fix else ''}.",
                "nobody",
            )
        if len(self._waiting) >= MAX_WAITING:
            problem = f"{MAX_WAITING} requests are waiting already, which is the limit"
            raise Denied(f"not allowed: {problem}.", "nobody")
        seconds = self._run.policy.settings["guard.ask_timeout"]
        request_id = f"{self._run.id}-{next(self._numbers)}"
        deadline = time.time() + seconds
        request = Request(request_id, self._run.id, subject, why.reason, deadline, needs_restart)
        waiting = _Waiting(request, asyncio.get_running_loop().create_future(), again)
        self._waiting[request_id] = waiting
        self.publish({"asked": request.to_json()})
        self._run.record("asked", request.summary, why.reason, subject.kind)
        try:
            async with asyncio.timeout(seconds):
                answer, by = await waiting.answered
        except TimeoutError:
            problem = f"no answer in {seconds:g} seconds (guard.ask_timeout)"
            if not self.watchers:
                notice = f"A request expired while no panel was open: {request.summary}"
                self.missed.append(self._run.record("notice", notice))
            raise Denied(f"denied: {problem}.", "time-out") from None
        finally:
            self._waiting.pop(request_id, None)
            self.publish({"settled": request_id})
        if answer.choice == "deny":
            ending = f": {answer.message}" if answer.message else "."
            raise Denied(f"denied by the user{ending}", "user")
        return answer, by

    def answer(self, request_id: str, answer: Answer) -> None:
        request, answered, _ = self._waiting.get(request_id, (None, None, None))
        if not request or not answered or answered.done():
            raise EnclaveError(
                f"Request {request_id} is not waiting: it was answered, expired or withdrawn."
            )
        if answer.choice != "deny":
            require_confirmation(request.subject.warning(), answer.confirmed)
            answer = self._with_restart(answer) if request.needs_restart else answer
        remembered = request.subject.remembered
        granted = request.subject.family() if answer.family else request.subject
        if not granted or (answer.family and answer.choice != "run"):
            raise EnclaveError(f"Request {request_id} has no family to allow for the run.")
        if answer.choice in remembered:
            self._keep(new_grant(answer.choice, granted, answer.prefix))
        del self._waiting[request_id]
        answered.set_result((answer, "user"))
        if answer.choice in remembered:
            self.reconsider()

    def _with_restart(self, answer: Answer) -> Answer:
        """Settle whether an answer restarts the run. Raises if it would allow nothing."""
        how = self._run.info.restart
        restart = how == "resume" or (how == "rerun" and answer.restart)
        if not restart and answer.choice != "always":
            fix = (
                "Add --restart to start it from the beginning, or allow"
                if how == "rerun"
                else "Allow"
            )
            raise EnclaveError(
                f"That run can't be widened or resumed. {fix} it always, for the next run."
            )
        return answer._replace(restart=restart)

    def reconsider(self) -> None:
        """Release the waiting requests that a grant now covers."""
        for _, answered, again in self._waiting.values():
            if again and not answered.done() and again().verdict == "allow":
                answered.set_result((Answer("once"), "grant"))

    def remember(self, grant: Grant) -> None:
        self._keep(grant)
        self.reconsider()

    def _keep(self, grant: Grant) -> None:
        if grant.scope == "always":
            self._store.add(grant)
        else:
            self.run_grants.append(grant)

    def revoke(self, grant_id: str) -> bool:
        for grant in self.run_grants:
            if grant.id == grant_id and grant.subject.irrevocable:
                raise EnclaveError(grant.subject.irrevocable)
        before = len(self.run_grants)
        self.run_grants = [grant for grant in self.run_grants if grant.id != grant_id]
        return len(self.run_grants) < before
