"""Turns one run's refusal reports into rows. It needs no event loop and no live run."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from enclave_tui.base.errors import EnclaveError
from enclave_tui.blocked.confirming import Confirmed, as_seen, confirm
from enclave_tui.blocked.refusal import Refusal
from enclave_tui.blocked.remedy import Remedy, is_shared, line_of_run, naming, remedy_for
from enclave_tui.blocked.rows import MAX_EXAMPLES, MAX_ROWS, RefusalRow, RefusalRows
from enclave_tui.policy.hazards import Hazards
from enclave_tui.policy.home.reading import read_danger
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access
from enclave_tui.policy.widening import danger_of
from enclave_tui.sandbox.backends import backend_for
from enclave_tui.sandbox.refusal_report import RefusalReport

_DANGERS = {"write": danger_of, "read": read_danger}


class Feed:
    def __init__(self, policy: Policy, command: Sequence[str] = ()) -> None:
        self._policy, self._line = policy, line_of_run(policy, command)
        self._rows = RefusalRows(lambda folder: is_shared(self._policy, folder))
        self._hazards = Hazards(policy)
        self._danger = lru_cache(2 * MAX_ROWS)(self._find_danger)

    def see(
        self, report: RefusalReport, folders: Iterable[str] = (), source: str = "", line: str = ""
    ) -> tuple[Confirmed, Remedy] | None:
        """Lists a reported refusal, if the Policy confirms it. `line` is what failed."""
        if not self._policy.sandboxed:
            return None
        if not report.paths:
            self._rows.count_unlisted(report.times)
            return None
        if not (refused := confirm(self._policy, report, folders)):
            return None
        remedy = remedy_for(self._policy, refused)
        refusal = Refusal(
            "write" if refused.writing else "read",
            refused.path,
            refused.rule.source,
            report.times,
            remedy.proposal,
            advice=naming(remedy.advice, line or self._line),
            noise=refused.noise,
            create=remedy.create,
        )
        self._rows.add(refusal, remedy, source)
        return refused, remedy

    def add(self, refusal: Refusal) -> None:
        """Lists a refusal that the run made itself, which needs no confirming."""
        self._rows.add(refusal, Remedy(refusal.target), "")

    def set_policy(self, policy: Policy) -> None:
        self._policy = policy
        self._danger.cache_clear()
        wanted = {"write": [Access.WRITE], "read": [Access.READ, Access.WRITE]}
        for row in self._still_blocked():
            paths = row.paths if len(row.paths) < MAX_EXAMPLES else [*row.paths, row.refusal.target]
            enough = wanted.get(row.refusal.operation)
            if enough and all(policy.access(as_seen(policy, path)) in enough for path in paths):
                self._rows.set_state(row, "allowed")

    def allow_hosts(self, covers: Callable[[str], bool]) -> None:
        """Marks as allowed the refused connections whose host:port `covers` accepts."""
        for row in self._still_blocked():
            refusal = row.refusal
            if refusal.operation == "connect" and refusal.proposal and covers(refusal.target):
                self._rows.set_state(row, "allowed")

    def _still_blocked(self) -> Iterator[RefusalRow]:
        return (row for row in self._rows if row.refusal.state == "blocked")

    def rows(self) -> list[Refusal]:
        """Returns every row, the oldest first."""
        return sorted(self._finish_all(self._rows), key=lambda refusal: refusal.id)

    @property
    def has_changes(self) -> bool:
        return self._rows.has_changed

    def changes(self, seconds: float = math.inf) -> list[Refusal]:
        """Returns the rows that have changed since the last call, as many as time allows."""
        changes, end = [], time.monotonic() + seconds
        for refusal in self._finish_all(self._rows.take_changed()):
            changes.append(refusal)
            if time.monotonic() >= end:
                break
        return changes

    def _finish_all(self, rows: Iterable[RefusalRow]) -> Iterator[Refusal]:
        """Completes a batch of rows, with one fresh look at the disk for all of them."""
        self._hazards = Hazards(self._policy)
        return map(self._finished, rows)

    def _finished(self, row: RefusalRow) -> Refusal:
        """Adds the danger of a row's proposal. Only rows that are shown pay for the look-up."""
        refusal = row.current()
        if refusal.operation not in _DANGERS or not refusal.proposal or refusal.state != "blocked":
            return refusal
        danger, obstacle = self._danger(refusal.operation, refusal.proposal)
        if obstacle:
            return refusal._replace(proposal="", create="", advice=obstacle)
        cause = backend_for(self._policy).restart_cause(self._policy, refusal.proposal)
        return refusal._replace(danger=danger, needs_restart=bool(cause))

    def _find_danger(self, operation: str, proposal: str) -> tuple[str, str]:
        try:
            return _DANGERS[operation](self._policy, proposal, self._hazards), ""
        except EnclaveError as error:
            return "", str(error)
