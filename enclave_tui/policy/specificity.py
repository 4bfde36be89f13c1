"""Orders read rules so that the more specific one wins.

An allow lifts a denial only if it names what the denial names, or something in it.
"""

import os
from collections.abc import Iterator, Sequence

from enclave_tui.base.paths import is_within
from enclave_tui.policy.collector import Collector
from enclave_tui.policy.rules import Rule
from enclave_tui.settings.globs import matches


def by_specificity(
    denials: Sequence[Rule], allows: Sequence[Rule], collect: Collector
) -> list[Rule]:
    """Returns the rules, least specific first."""
    patterns = [rule for rule in denials if rule.pattern]
    # Each of these goes with the length of the path that its entry spells out.
    broad = [(len(rule.path), rule) for rule in denials if not rule.pattern and not rule.matched]
    exceptions: list[tuple[int, Rule]] = []
    for rule in allows:
        for entry in collect.globs_of.get(rule, [rule]):
            if not any(pattern.covers(entry.target) for pattern in patterns):
                broad.append((len(entry.path), rule))
            elif not rule.pattern and not _is_named(rule.path, entry.path, denials):
                # Seatbelt too gets only the matches, since other denials must follow each one.
                exceptions.append((len(rule.path), rule._replace(matched=False)))
    rules = [rule for _, rule in sorted(broad, key=lambda pair: pair[0])]
    rules += [rule for rule in denials if rule.pattern or rule.matched]
    for _, rule in sorted(exceptions, key=lambda pair: pair[0]):
        rules.append(rule)
        if not os.path.isfile(rule.path):
            rules += _denials_inside(rule.path, denials, collect)
    return rules


def _is_named(match: str, start: str, denials: Sequence[Rule]) -> bool:
    """Whether a denial spells out more of a glob's match than the glob does."""
    return match != start and any(
        not rule.pattern and not rule.matched and len(rule.path) > len(start) and rule.covers(match)
        for rule in denials
    )


def _denials_inside(folder: str, denials: Sequence[Rule], collect: Collector) -> Iterator[Rule]:
    """Yields the denials, cut down to what they name below a folder."""
    for rule in denials:
        if rule.pattern and is_within(folder, rule.path):
            names = folder.split("/")[rule.path.rstrip("/").count("/") + 1 :]
            for rest in _remainders(rule.pattern, list(filter(None, names)), folder):
                yield from collect.rules(False, folder, rule.source, pattern=rest)
        elif rule.path != folder and is_within(rule.path, folder):
            yield rule


def _remainders(pattern: str, names: list[str], folder: str) -> list[str]:
    """Returns what is left of a glob to match below a path, for each way to match that far."""
    steps, reached = pattern.split("/"), {0}
    for name in names:
        for index, step in enumerate(steps[:-1]):
            if step == "**" and index in reached:
                reached.add(index + 1)
        staying = {index for index in reached if steps[index] == "**"}
        moving = {index + 1 for index in reached - staying if matches(steps[index], name, folder)}
        reached = staying | (moving - {len(steps)})
    return ["/".join(steps[index:]) for index in sorted(reached)]
