"""Cuts the file system and the network into areas that a profile treats alike.

Literals and prefixes nest or are disjoint, and a subpath is one of each. So one probe for each of
those that a profile names gives the verdict for every path.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.sbpl import patterns
from enclave_tui.sbpl.decide import Decider, Outcome
from enclave_tui.sbpl.matching import Target
from enclave_tui.sbpl.model import Filter, Profile, ProfileError, combine

# Filter tests allowed in one survey.
MAX_WORK = 500_000
# Addresses set aside for examples stand for any other machine. Nothing connects to them.
REMOTE_HOSTS = ("192.0.2.1", "2001:db8::1")
LOCAL_HOSTS = ("127.0.0.1", "::1")
OTHER_PORT = "other"


class Area(NamedTuple):
    kind: str  # "literal" or "prefix"; "subpath" only in an outline
    path: str

    def probe(self, operation: str) -> Target:
        # No rule holds a NUL, so this path is in no smaller area.
        return Target(operation, "path", self.path if self.kind == "literal" else self.path + "\0")


EVERYWHERE = Area("prefix", "/")


def can_match(kind: str, path: str) -> bool:
    """Returns whether a resolved path, which is absolute and has no //, . or .., can match."""
    sample = path + "x" if kind == "prefix" else path
    return sample[:1] == "/" and sample[:2] != "//" and os.path.normpath(sample) == sample


def simplify(
    profile: Profile, respell: Callable[[Filter], Filter] | None = None, *, careful: bool = False
) -> Profile:
    """Returns the profile with each path regex as a plain path, or else as an opaque filter.

    A bare dot is read as a dot. With `careful`, that happens only where it allows less.
    """

    def plain(condition: Filter) -> Filter:
        if condition.kind == "prefix" and not condition.text:
            condition = condition._replace(text="/")
        if not can_match(condition.kind, condition.text):
            return combine("any", [], condition.place)
        return respell(condition) if respell else condition

    def rewrite(condition: Filter, allows: bool) -> Filter:
        if condition.parts:
            allows ^= condition.kind == "not"
            parts = [rewrite(part, allows) for part in condition.parts]
            return combine(condition.kind, parts, condition.place)
        if not condition.is_path:
            return condition
        if condition.kind != "regex":
            return plain(condition)
        spelled = patterns.spelling(condition.text)
        if spelled and (spelled.exact or allows or not careful):
            return plain(Filter(spelled.kind, condition.place, spelled.path))
        start = plain(Filter("prefix", condition.place, patterns.stem(condition.text)))
        rest = Filter("opaque", condition.place, condition.describe(), "regex")
        return combine("all", [start, rest], condition.place)

    rules = (
        rule._replace(filter=rewrite(rule.filter, rule.allow)) if rule.filter else rule
        for rule in profile.rules
    )
    return profile._replace(rules=tuple(rules))


def cause(condition: Filter) -> str:
    """Describes the part of a filter that keeps it from being decided."""
    leaves = (leaf for leaf in condition.leaves() if not leaf.is_path)
    return next(leaves, condition).describe()


class Survey:
    """Probes a simplified profile."""

    def __init__(self, profile: Profile, *, exact_case: bool) -> None:
        self.profile = profile
        self.decider = Decider(profile, exact_case=exact_case)

    def _leaves(self, operations: Iterable[str]) -> Iterator[Filter]:
        names = {name for operation in operations for name in self.decider.lineage(operation)}
        for rule in self.profile.rules:
            if rule.filter and not names.isdisjoint(rule.operations):
                yield from rule.filter.leaves()

    def areas(self, *operations: str) -> set[Area]:
        areas = {EVERYWHERE}
        for leaf in self._leaves(operations):
            if leaf.is_path and leaf.kind != "subpath":
                areas.add(Area(leaf.kind, leaf.text))
            elif leaf.is_path and leaf.text != "/":
                areas |= {Area("literal", leaf.text), Area("prefix", leaf.text + "/")}
        return areas

    def addresses(self, *operations: str) -> set[tuple[str, str]]:
        """Returns the hosts and ports that rules name."""
        named = {("*", "*"), ("localhost", "*")}
        for leaf in self._leaves(operations):
            if leaf.kind == "address" and leaf.text != "unix":
                host, _, port = leaf.text.partition(" ")[2].partition(":")
                named.add((host, port))
        return named

    def outcome(self, target: Target) -> Outcome:
        if self.decider.matcher.work > MAX_WORK:
            message = "too many rules overlap to work out what they allow; merge some"
            raise ProfileError(message, self.profile.rules[-1].place, "limit")
        return self.decider.outcome(target)


def outline(
    labels: Mapping[Area, object], key: Callable[[str], str] = str
) -> Iterator[tuple[Area, Area]]:
    """Yields each area whose label differs from the one around it, general ones first.

    Yields it as it is best written, where a folder and its contents make a subpath, and as it is
    in `labels`. A later area overrides an earlier one.
    """
    yield EVERYWHERE, EVERYWHERE
    around = [EVERYWHERE]
    for area in sorted(labels, key=lambda area: (key(area.path), area.kind == "literal")):
        has_contents = area.kind == "literal" and Area("prefix", area.path + "/") in labels
        if area == EVERYWHERE or has_contents:
            continue
        while not key(area.path).startswith(key(around[-1].path)):
            around.pop()
        folder = Area("literal", area.path[:-1])
        is_folder = area.kind == "prefix" and area.path[-1] == "/" and folder in labels
        if labels[area] != labels[around[-1]]:
            yield (Area("subpath", folder.path) if is_folder else area), area
        if is_folder and labels[folder] != labels[area]:
            yield folder, folder
        if area.kind == "prefix":
            around.append(area)
