"""Says in plain words what a profile leaves writable, hidden and reachable."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from enclave_tui.base.spelling import fold
from enclave_tui.sbpl.areas import (
    EVERYWHERE,
    LOCAL_HOSTS,
    OTHER_PORT,
    REMOTE_HOSTS,
    Area,
    Survey,
    cause,
    outline,
    simplify,
)
from enclave_tui.sbpl.decide import Outcome
from enclave_tui.sbpl.matching import Target
from enclave_tui.sbpl.model import ANY_OPERATION, Profile

Address = tuple[str, str]


class SummaryLine(NamedTuple):
    state: str  # such as "writable", "hidden" or "maybe reachable"
    what: str
    line: int | None

    def __str__(self) -> str:
        return f"{self.state}: {self.what}"


class _Aspect(NamedTuple):
    operations: tuple[str, ...]
    allowed: str
    denied: str
    everything: str
    notable: str  # the state that a change is worded by, as in "no longer hidden"
    noun: str = ""


_WRITING = _Aspect(
    ("file-write-data", "file-write-create"), "writable", "not writable", "everything", "writable"
)
_READING = _Aspect(("file-read-data",), "readable", "hidden", "everything", "hidden")
_SOCKETS = _Aspect(
    ("network-outbound",), "reachable", "unreachable", "any unix socket", "reachable", "socket "
)
_CONNECTING = _SOCKETS._replace(noun="")
_LISTENING = _Aspect(
    ("network-bind", "network-inbound"), "allowed", "blocked", "", "allowed", "listening on "
)


class Summary:
    """Lists what is writable, hidden and reachable: the general case, then its exceptions.

    It raises ProfileError when too many rules overlap.
    """

    def __init__(self, profile: Profile) -> None:
        self._survey = Survey(simplify(profile), exact_case=False)
        self._conditions: dict[_Aspect, dict[tuple[str, str], SummaryLine]] = {}
        self._states: dict[tuple[_Aspect, Area | Address], tuple[str, int | None]] = {}
        self._noted: set[tuple[_Aspect, int]] = set()
        self.writable = self._paths(_WRITING)
        self.hidden = self._paths(_READING)
        self.reachable = (
            self._network(_CONNECTING) + self._network(_LISTENING) + self._paths(_SOCKETS)
        )

    def lines(self) -> list[str]:
        return [str(entry) for entry in (*self.writable, *self.hidden, *self.reachable)]

    def changes_from(self, before: Summary) -> list[str]:
        """Lists what differs, as in "now writable: …" and "no longer hidden: …"."""
        changes: list[str] = []
        surveys = before._survey, self._survey
        for aspect in (_WRITING, _READING, _SOCKETS):
            areas = [area for survey in surveys for area in survey.areas(*aspect.operations)]
            told = {area: self._change(before, aspect, area) for area in areas}
            changes += [
                f"{told[area] or 'unchanged'}: {_name(aspect, written)}"
                for written, area in outline(told, fold)
                if told[area] or area != EVERYWHERE
            ]
        for aspect in (_CONNECTING, _LISTENING):
            named = [each for survey in surveys for each in survey.addresses(*aspect.operations)]
            by_address = {each: self._change(before, aspect, each) for each in named}
            changes += [
                f"{by_address[each] or 'unchanged'}: {_address_name(aspect, each)}"
                for each in _address_outline(by_address)
                if by_address[each] or each != ("*", "*")
            ]
        old, new = before._all_conditions(), self._all_conditions()
        changes += [f"no longer {state}: {what}" for state, what in old if (state, what) not in new]
        changes += [f"now {state}: {what}" for state, what in new if (state, what) not in old]
        return changes

    def _change(self, before: Summary, aspect: _Aspect, where: Area | Address) -> str:
        old, new = before._state(aspect, where)[0], self._state(aspect, where)[0]
        if old == new:
            return ""
        opposite = aspect.denied if aspect.notable == aspect.allowed else aspect.allowed
        return f"no longer {aspect.notable}" if new == opposite else f"now {new}"

    def _all_conditions(self) -> dict[tuple[str, str], SummaryLine]:
        return {key: entry for each in self._conditions.values() for key, entry in each.items()}

    def _paths(self, aspect: _Aspect) -> list[SummaryLine]:
        areas = sorted(self._survey.areas(*aspect.operations))
        states = {area: self._state(aspect, area)[0] for area in areas}
        entries = [
            SummaryLine(states[area], _name(aspect, written), self._state(aspect, area)[1])
            for written, area in outline(states, fold)
        ]
        return entries + list(self._conditions.get(aspect, {}).values())

    def _network(self, aspect: _Aspect) -> list[SummaryLine]:
        named = sorted(self._survey.addresses(*aspect.operations))
        states = {address: self._state(aspect, address)[0] for address in named}
        entries = [
            SummaryLine(states[each], _address_name(aspect, each), self._state(aspect, each)[1])
            for each in _address_outline(states)
        ]
        return entries + list(self._conditions.get(aspect, {}).values())

    def _state(self, aspect: _Aspect, where: Area | Address) -> tuple[str, int | None]:
        if (aspect, where) not in self._states:
            outcomes = [self._survey.outcome(target) for target in _probes(aspect, where)]
            for outcome in outcomes:
                self._note_conditions(aspect, outcome)
            allowing = [each.winner for each in outcomes if each.winner.rule.allow]
            state = aspect.allowed if allowing else aspect.denied
            if 0 < len(allowing) < len(outcomes):
                state = f"partly {state}"
            if aspect is _CONNECTING and len(allowing) == 1:
                state = f"reachable by {'TCP' if outcomes[0].winner.rule.allow else 'UDP'}"
            match = allowing[0] if allowing else outcomes[0].winner
            self._states[aspect, where] = state, (match.filter or match.rule).place.line or None
        return self._states[aspect, where]

    def _note_conditions(self, aspect: _Aspect, outcome: Outcome) -> None:
        """Keep the rules that apply by pattern, or on something that only a Mac knows."""
        for rule, _, condition in outcome.rivals:
            if condition is None or (aspect, id(condition)) in self._noted:
                continue
            self._noted.add((aspect, id(condition)))
            state = aspect.allowed if rule.allow else aspect.denied
            unsure = [leaf for leaf in condition.leaves() if not leaf.is_path]
            if ANY_OPERATION in rule.operations:
                state, what = f"maybe {state}", f"{aspect.noun}whatever {condition.text} decides"
            elif condition.size == 3 and len(unsure) == 1 and unsure[0].subject == "regex":
                what = f"{aspect.noun}paths matching {cause(condition)}"
            else:
                state, what = f"maybe {state}", f"{aspect.noun}what matches {condition.describe()}"
            entry = SummaryLine(state, what, condition.place.line)
            self._conditions.setdefault(aspect, {}).setdefault((state, what), entry)


def _probes(aspect: _Aspect, where: Area | Address) -> list[Target]:
    if isinstance(where, Area):
        return [where.probe(operation) for operation in aspect.operations]
    host = (LOCAL_HOSTS if where[0] == "localhost" else REMOTE_HOSTS)[0]
    port = OTHER_PORT if where[1] == "*" else where[1]
    protocols = ("tcp", "udp") if aspect is _CONNECTING else ("tcp",)
    return [Target(name, each, host, port) for name in aspect.operations for each in protocols]


def _address_outline(labels: dict[Address, str]) -> Iterator[Address]:
    yield "*", "*"
    for host, port in sorted(labels):
        if labels[host, port] != labels["*" if port == "*" else host, "*"]:
            yield host, port


def _name(aspect: _Aspect, area: Area) -> str:
    if area == EVERYWHERE:
        return aspect.everything
    suffixes = {"literal": "" if aspect.noun else " (itself)", "prefix": "*", "subpath": ""}
    return f"{aspect.noun}{area.path}{suffixes[area.kind]}"


def _address_name(aspect: _Aspect, address: Address) -> str:
    host = "any address" if address[0] == "*" else address[0]
    return aspect.noun + (host if address[1] == "*" else f"{host}, port {address[1]}")
