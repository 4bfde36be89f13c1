"""Folds refusals into a bounded list of rows, and keeps track of which have changed."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count

from enclave_tui.base.paths import lineage
from enclave_tui.blocked.refusal import MORE, Refusal
from enclave_tui.blocked.remedy import UNNAMED, Remedy

# Noise has room of its own, so that it can't push out what matters.
MAX_ROWS, MAX_NOISE_ROWS = 400, 99
MAX_EXAMPLES = 5
# This many rows below one folder become a row for that folder.
FOLD_AT = 5

# What rows must have in common to fold: operation, rule, noise, and whether they propose a grant.
_Kind = tuple[str, str, bool, bool]
_Key = tuple[_Kind, str]


class RefusalRow:
    def __init__(self, key: _Key, refusal: Refusal) -> None:
        self.key, self.refusal = key, refusal
        # Counted by source, because the pane, a hook and a trace may each report the same refusal.
        self.counts: Counter[str] = Counter()
        self.paths = [refusal.target]
        # The folders that it may fold into.
        self.above: list[str] = []
        self.published = False

    def take(self, other: "RefusalRow") -> None:
        ours, theirs = self.refusal, other.refusal
        self.counts += other.counts
        self.paths = list(dict.fromkeys(self.paths + other.paths))[:MAX_EXAMPLES]
        if theirs.target != ours.target:
            ours = ours._replace(target=os.path.commonpath([ours.target, theirs.target]))
        if ours.advice.endswith(UNNAMED) and not theirs.proposal:
            # A hook knows which command failed, and the pane doesn't.
            ours = ours._replace(advice=theirs.advice)
        if theirs.proposal != ours.proposal:
            proposal = os.path.commonpath([ours.proposal, theirs.proposal])
            ours = ours._replace(proposal=proposal, advice="", create="")
        self.refusal = ours._replace(time=max(ours.time, theirs.time), state="blocked")

    def current(self) -> Refusal:
        examples = tuple(self.paths) if len(self.paths) > 1 else ()
        return self.refusal._replace(count=max(self.counts.values()), examples=examples)


class RefusalRows:
    def __init__(self, is_shared: Callable[[str], bool]) -> None:
        self._is_shared = is_shared
        # The rows of real refusals and those of noise, the least recent first.
        self._rows: tuple[dict[_Key, RefusalRow], dict[_Key, RefusalRow]] = ({}, {})
        self._below: dict[_Key, dict[RefusalRow, None]] = {}
        self._changed: dict[RefusalRow, None] = {}
        self._ids = count(1)
        self._more: RefusalRow | None = None

    def __iter__(self) -> Iterator[RefusalRow]:
        yield from (*self._rows[0].values(), *self._rows[1].values())
        if self._more:
            yield self._more

    def add(self, refusal: Refusal, remedy: Remedy, source: str) -> None:
        kind = (refusal.operation, refusal.rule, refusal.noise, bool(refusal.proposal))
        rows = self._rows[refusal.noise]
        new = RefusalRow((kind, remedy.place), refusal._replace(time=time.time()))
        new.counts[source] = refusal.count
        places = lineage(remedy.place) if remedy.folds else [remedy.place]
        if row := next((rows[kind, place] for place in places if (kind, place) in rows), None):
            row.take(new)
            rows[row.key] = rows.pop(row.key)
            self._changed[row] = None
            return
        if remedy.folds:
            new = self._fold(new)
        if not new.refusal.id:
            new.refusal = new.refusal._replace(id=next(self._ids))
        rows[new.key], self._changed[new] = new, None
        for folder in new.above:
            self._below.setdefault((kind, folder), {})[new] = None
        if len(rows) > (MAX_NOISE_ROWS if refusal.noise else MAX_ROWS):
            oldest = next(iter(rows.values()))
            was_blocked = oldest.refusal.state == "blocked"
            self._remove(oldest)
            if not refusal.noise and was_blocked:
                self.count_unlisted(oldest.current().count)

    def _fold(self, new: RefusalRow) -> RefusalRow:
        """Merges a new row with those below its place, or with enough neighbours."""
        kind, place = new.key
        above = []
        for folder in list(lineage(place))[1:]:
            if self._is_shared(folder):
                break
            above.append(folder)
        crowded = (each for each in above if len(self._blocked_below(kind, each)) + 1 >= FOLD_AT)
        place = next(crowded, place)
        shared = self._is_shared(place)
        first, *others = [*([] if shared else self._blocked_below(kind, place)), new]
        for row in (first, *others):
            if row is not first:
                first.take(row)
            if row is not new:
                self._remove(row)
        first.refusal = first.refusal._replace(state="blocked")
        first.key, first.above = (kind, place), [each for each in above if len(each) < len(place)]
        return first

    def _blocked_below(self, kind: _Kind, folder: str) -> list[RefusalRow]:
        return [r for r in self._below.get((kind, folder), ()) if r.refusal.state == "blocked"]

    def _remove(self, row: RefusalRow) -> None:
        kind = row.key[0]
        del self._rows[row.refusal.noise][row.key]
        for folder in row.above:
            del self._below[kind, folder][row]
            if not self._below[kind, folder]:
                del self._below[kind, folder]
        if row.published:
            self.set_state(row, "gone")
        else:
            del self._changed[row]

    def count_unlisted(self, times: int) -> None:
        if self._more is None:
            advice = "They came too fast to check, or the list was full."
            refusal = Refusal(MORE, "errors not listed", "", advice=advice, id=next(self._ids))
            self._more = RefusalRow(((MORE, "", False, False), ""), refusal)
        self._more.counts[""] += times
        self._more.refusal = self._more.refusal._replace(time=time.time())
        self._changed[self._more] = None

    def set_state(self, row: RefusalRow, state: str) -> None:
        row.refusal = row.refusal._replace(state=state)
        self._changed[row] = None

    @property
    def has_changed(self) -> bool:
        return bool(self._changed)

    def take_changed(self) -> Iterator[RefusalRow]:
        """Yields the changed rows. Those that the caller leaves stay for the next call."""
        for row in list(self._changed):
            del self._changed[row]
            row.published = True
            yield row
