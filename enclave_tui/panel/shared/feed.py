"""Collects every run's refusals, warnings and denied requests for the Blocked box."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeVar

from enclave_tui.blocked.refusal import MORE, Refusal
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.protocol.log import Entry

# The last rows of a list, which even the shortest box shows.
_IN_SIGHT = 2
WARNING, DENIED = "warning", "denied"
MAX_ROWS_A_RUN, MAX_RUNS, MAX_WARNINGS = 500, 50, 20
_MAX_CHARACTERS = 2000


class _OfRun(Protocol):
    @property
    def run(self) -> RunInfo: ...


Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item", bound=_OfRun)


def excess(rows: Mapping[Key, _OfRun], limit: int) -> list[Key]:
    """Return the keys to drop to stay within the limit: the oldest of the runs with the most."""
    if len(rows) <= limit:
        return []
    of_run: dict[str, deque[Key]] = defaultdict(deque)
    for key, row in rows.items():
        of_run[row.run.id].append(key)
    return [max(of_run.values(), key=len).popleft() for _ in range(len(rows) - limit)]


def each_run_in_sight(rows: Sequence[Item], matters: Callable[[Item], bool]) -> list[Item]:
    """Move each run's last row that matters down to just above the list's last rows."""
    older, last = rows[:-_IN_SIGHT], rows[-_IN_SIGHT:]
    shown = {row.run.id for row in last}
    newest = {row.run.id: n for n, row in enumerate(older) if matters(row)}
    kept = {n for run_id, n in newest.items() if run_id not in shown}
    return [*(older[n] for n in sorted(range(len(older)), key=kept.__contains__)), *last]


class FeedRow(NamedTuple):
    run: RunInfo
    refusal: Refusal

    @property
    def key(self) -> Hashable:
        """The row's identity. It has all that an answer acts on, so its meaning never changes."""
        refusal = self.refusal
        effect = (refusal.proposal, refusal.danger, refusal.create)
        return self.run.id, refusal.id, refusal.target, effect

    @property
    def is_news(self) -> bool:
        refusal = self.refusal
        quiet = refusal.noise or refusal.operation in (MORE, DENIED)
        return refusal.state == "blocked" and not quiet

    def as_allowed(self) -> "FeedRow":
        return FeedRow(self.run, self.refusal._replace(state="allowed"))


class Feed:
    """Holds the rows. Each run has its own limit, so a flood pushes out nothing of another's."""

    def __init__(self) -> None:
        # By run and identity, the most recent last.
        self._rows: dict[tuple[str, Hashable], FeedRow] = {}
        self._of_run: dict[str, dict[Hashable, None]] = {}
        self.warnings: dict[Hashable, FeedRow] = {}
        # What has happened since the user last looked, the most recent last.
        self.unseen: dict[Hashable, FeedRow] = {}
        # Hosts whose refusal is no news, because it was the user's own answer.
        self._just_denied: deque[tuple[str, str]] = deque(maxlen=100)

    @property
    def rows(self) -> Iterable[FeedRow]:
        return self._rows.values()

    def latest_unseen(self, workspace: str) -> FeedRow | None:
        """Return the newest unseen row of that workspace, or else of any."""
        rows = list(reversed(self.unseen.values()))
        return next((row for row in rows if row.run.workspace == workspace), next(iter(rows), None))

    @property
    def unseen_counts(self) -> tuple[int, int]:
        """The numbers of unseen refusals and of unseen warnings."""
        warnings = sum((WARNING, key) in self.unseen for key in self.warnings)
        return len(self.unseen) - warnings, warnings

    def update(self, run: RunInfo, refusals: Iterable[Refusal]) -> None:
        for refusal in refusals:
            if refusal.state == "gone":
                self._drop(run.id, refusal.id)
            else:
                self._put(refusal.id, FeedRow(run, refusal))

    def note(self, run: RunInfo, entry: Entry) -> bool:
        """Add a notice or a denied request, and return whether the entry was one."""
        if (entry.event, entry.kind, entry.by) == ("denied", "network", "user"):
            self._just_denied.append((run.id, entry.summary))
        if entry.event != "notice" and (entry.event != "denied" or entry.kind == "network"):
            return False
        what, why = entry.summary[:_MAX_CHARACTERS], entry.detail[:_MAX_CHARACTERS]
        key = (run.id, what)
        if entry.event == "notice":
            self.warnings.pop(key, None)
            row = FeedRow(run, Refusal(WARNING, what, why, time=entry.time, id=-1))
            self.warnings[key] = self.unseen[WARNING, key] = row
            for oldest in excess(self.warnings, MAX_WARNINGS):
                del self.warnings[oldest]
                self.unseen.pop((WARNING, oldest), None)
        else:
            count = known.refusal.count + 1 if (known := self._rows.get(key)) else 1
            self._put(what, FeedRow(run, Refusal(DENIED, what, why, count, time=entry.time, id=-2)))
        return True

    def mark_allowed(self, row: FeedRow) -> None:
        """Mark as allowed every row of that run which proposes the same grant."""
        for key, each in self._rows.items():
            if each.run.id == row.run.id and each.refusal.proposal == row.refusal.proposal:
                self._rows[key] = each.as_allowed()
                self.unseen.pop(key, None)

    def _put(self, identity: Hashable, row: FeedRow) -> None:
        key = (row.run.id, identity)
        known = self._rows.get(key)
        if known and known.refusal.count >= row.refusal.count:
            # It didn't happen again, so it keeps its place.
            self._rows[key] = row
            if not row.is_news:
                self.unseen.pop(key, None)
            elif key in self.unseen:
                self.unseen[key] = row
            return
        self._drop(*key)
        self._rows[key] = row
        if row.is_news and (row.run.id, row.refusal.target) not in self._just_denied:
            self.unseen[key] = row
        own = self._of_run[row.run.id] = self._of_run.pop(row.run.id, {})
        own[identity] = None
        if len(own) > MAX_ROWS_A_RUN:
            self._drop(row.run.id, next(iter(own)))
        if len(self._of_run) > MAX_RUNS:
            for each in self._of_run.pop(oldest := next(iter(self._of_run))):
                self._drop(oldest, each)

    def _drop(self, run_id: str, identity: Hashable) -> None:
        self._rows.pop((run_id, identity), None)
        self.unseen.pop((run_id, identity), None)
        self._of_run.get(run_id, {}).pop(identity, None)
