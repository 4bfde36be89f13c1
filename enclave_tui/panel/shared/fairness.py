"""Keeps one run's flood from burying another's rows in a list that they share."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Protocol, TypeVar

from enclave_tui.protocol.directory import RunInfo

# The last rows of a list, which even the shortest box shows.
_IN_SIGHT = 2


class _OfRun(Protocol):
    @property
    def run(self) -> RunInfo: ...


Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item", bound=_OfRun)


def excess(rows: Mapping[Key, _OfRun], limit: int) -> list[Key]:
    """What to drop to stay within the limit: the oldest of whichever runs have the most."""
    if len(rows) <= limit:
        return []
    of_run: dict[str, deque[Key]] = defaultdict(deque)
    for key, row in rows.items():
        of_run[row.run.id].append(key)
    return [max(of_run.values(), key=len).popleft() for _ in range(len(rows) - limit)]


def each_run_in_sight(rows: Sequence[Item], matters: Callable[[Item], bool]) -> list[Item]:
    """Each run's last row that matters moves down to just above the list's last rows."""
    older, last = rows[:-_IN_SIGHT], rows[-_IN_SIGHT:]
    shown = {row.run.id for row in last}
    newest = {row.run.id: n for n, row in enumerate(older) if matters(row)}
    kept = {n for run_id, n in newest.items() if run_id not in shown}
    return [*(older[n] for n in sorted(range(len(older)), key=kept.__contains__)), *last]
