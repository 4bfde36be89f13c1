"""The lint checks that ask what a profile decides. Each reports only what it can prove."""

import os
from collections.abc import Iterable, Iterator, Sequence

from enclave_tui.sbpl import patterns, vocabulary
from enclave_tui.sbpl.areas import can_match
from enclave_tui.sbpl.decide import Decider, Match, Outcome
from enclave_tui.sbpl.matching import Target, compare, stem
from enclave_tui.sbpl.model import ANY_OPERATION, Filter, Finding, Profile, Rule, finding

# Whoever writes the wildcard means this operation most of all.
_MAIN = {"file-read*": "file-read-data", "file-write*": "file-write-data"}
_LINEAGES = {name: vocabulary.lineage(name) for name in _MAIN.values()}
# The checks run while the user types, so they stop after this many filter tests.
_WORK, _WORK_PER_FILTER = 20_000, 30


class ProfileChecks:
    def __init__(self, profile: Profile, appended: Sequence[Rule] = ()) -> None:
        self.rules = [rule for rule in profile.rules if ANY_OPERATION not in rule.operations]
        self.is_whole = len(self.rules) == len(profile.rules)
        # Each operation's last rule without a filter.
        self.unfiltered = {name: r for r in self.rules if not r.filter for name in r.operations}
        self.appended = set(map(id, appended))
        self.decider = Decider(Profile((*profile.rules, *appended)))
        self.budget = _WORK + _WORK_PER_FILTER * sum(r.filter.size for r in self.rules if r.filter)
        self.renamable: dict[str, str | None] = {}
        self.destinations: list[str] | None = None

    def find(self, secrets: Iterable[str], sockets: Iterable[str]) -> list[Finding]:
        if open_profile := self.no_isolation():
            return [open_profile]
        findings = [
            *self.exposed(secrets, "file-read-data", "exposed-secret"),
            *self.exposed(sockets, "network-outbound", "exposed-socket"),
            *self.overridden_defaults(),
            *self.half_hidden_environment(),
        ]
        for rule in self.rules:
            if rule.filter and not self.spent:
                findings += self.never_wins(rule, rule.filter)
                findings += self.defeated_by_rename(rule, rule.filter)
        return findings

    @property
    def spent(self) -> bool:
        return self.decider.matcher.work > self.budget

    def outcome(self, operation: str, path: str) -> Outcome:
        return self.decider.outcome(Target(operation, "path", path))

    def no_isolation(self) -> Finding | None:
        default = self.unfiltered.get("default")
        in_effect = [*self.unfiltered.values(), *(rule for rule in self.rules if rule.filter)]
        if not (self.is_whole and default and all(rule.allow for rule in in_effect)):
            return None
        message = (
            "this allows everything, so there is no isolation; "
            "add (deny file-write*), then allow what is needed"
        )
        return finding(default.place, "warning", "no-isolation", message)

    def exposed(self, paths: Iterable[str], operation: str, code: str) -> Iterator[Finding]:
        by_rule: dict[int, tuple[Rule, list[str]]] = {}
        for path in paths:
            outcome = self.outcome(operation, path)
            if outcome.verdict == "allow":
                rule = outcome.winner.rule
                by_rule.setdefault(id(rule), (rule, []))[1].append(path)
        for rule, found in by_rule.values():
            names = ", ".join(found[:3]) + (f" and {len(found) - 3} more" if found[3:] else "")
            state = "readable" if code == "exposed-secret" else "reachable"
            fix = f'(deny {operation} (subpath "{found[0]}"))'
            message = f"this leaves {names} {state}; end with {fix}"
            yield finding(rule.place, "warning", code, message)

    def half_hidden_environment(self) -> Iterator[Finding]:
        """Finds a profile that closes one of the two ways to other processes' environment."""
        sysctl = self.decider.outcome(Target("sysctl-read", "name", "kern.procargs2"))
        pidinfo = self.decider.outcome(Target("process-info-pidinfo", "name", "others"))
        if (sysctl.verdict, pidinfo.verdict) == ("deny", "allow") and sysctl.winner.filter:
            message = (
                "other processes' environment stays readable; also deny process-info-pidinfo, "
                "then allow it for (target same-sandbox)"
            )
            yield finding(sysctl.winner.rule.place, "warning", "exposed-environment", message)

    def overridden_defaults(self) -> Iterator[Finding]:
        last = self.unfiltered
        for rule in self.rules:
            if not rule.filter and all(last[name].allow != rule.allow for name in rule.operations):
                later = last[rule.operations[0]]
                why = f"the {later.action} on {later.place} replaces it; remove one"
                yield finding(rule.place, "warning", "never-wins", f"this never wins: {why}")

    def never_wins(self, rule: Rule, condition: Filter) -> Iterator[Finding]:
        beaten = None
        for operation in rule.operations:
            for alternative in condition.alternatives:
                main = _MAIN.get(operation, operation)
                beaten = None if self.spent else self.stronger(main, alternative, rule)
                if beaten is None:
                    return
        if beaten is None:
            return
        scope = ""
        if id(beaten.rule) in self.appended:
            said = beaten.describe().rpartition(" on line ")[0]
            why = f"the rest of the boundary follows, with {said}; "
            why += "only the settings can change that"
        elif beaten.operation in rule.operations:
            why = f"{beaten.describe()} comes later and covers it; move this rule below that one"
        else:
            scope = f" for {beaten.operation}"
            why = (
                f"{beaten.describe()} names a more specific operation, which beats a wildcard in "
                f"any order; name {beaten.operation} in this rule too"
            )
        yield finding(rule.place, "warning", "never-wins", f"this never wins{scope}: {why}")

    def stronger(self, operation: str, condition: Filter, rule: Rule) -> Match | None:
        """Finds a rule that says the opposite, and outranks this one wherever it matches."""
        start = stem(condition)
        is_name = condition.subject != "path"
        if condition.kind not in ("literal", "subpath", "prefix", "regex") or not start:
            return None
        target = Target(operation, "name" if is_name else "path", start)
        for match in self.decider.candidates(target):
            self.decider.matcher.work += 1
            if match.rule is rule:
                return None
            if match.filter is None or self.covers(match.filter, condition, target):
                return match if match.rule.allow != rule.allow else None
        return None

    def covers(self, wide: Filter, narrow: Filter, target: Target) -> bool:
        if wide.subject != narrow.subject:
            return False
        if (wide.kind, wide.text) == (narrow.kind, narrow.text):
            return True
        matches = self.decider.matcher.matches
        if narrow.kind == "literal":
            return matches(wide, target) is True
        beyond = target._replace(text=target.text + ("/\0" if narrow.kind == "subpath" else "\0"))
        return wide.kind in ("subpath", "prefix") and bool(
            matches(wide, target) and matches(wide, beyond)
        )

    def defeated_by_rename(self, rule: Rule, condition: Filter) -> Iterator[Finding]:
        denied = set() if rule.allow else set(rule.operations)
        guarded = [name for name, lineage in _LINEAGES.items() if not denied.isdisjoint(lineage)]
        for alternative in condition.alternatives if guarded else ():
            path = _named_path(alternative)
            if path is None or self.spent:
                continue
            moved = self.first_renamable(path)
            if moved and any(self.outcome(name, path).winner.rule is rule for name in guarded):
                kind = "subpath" if moved == path else "literal"
                message = (
                    f"renaming {moved} takes {'it' if moved == path else path} out from under this "
                    f'deny; add (deny file-write-unlink ({kind} "{moved}")), and a literal for '
                    "each writable folder above"
                )
                yield finding(alternative.place, "warning", "rename", message)
                return

    def first_renamable(self, path: str) -> str | None:
        """Returns the path, or the nearest folder above it, that a process is allowed to move."""
        walked, moved = [], None
        while path != "/" and not self.spent:
            if path in self.renamable:
                moved = self.renamable[path]
                break
            walked.append(path)
            if self.outcome("file-write-unlink", path).verdict == "allow" and self.has_destination(
                path
            ):
                moved = path
                break
            path = os.path.dirname(path)
        self.renamable.update(dict.fromkeys(walked, moved))
        return moved

    def has_destination(self, path: str) -> bool:
        """Returns whether there is a place, outside the path, that it could be renamed to."""
        if self.can_create_in(os.path.dirname(path).rstrip("/")):
            return True
        if self.destinations is None:
            folders = {
                each.text
                for rule in self.rules
                if rule.allow and rule.filter
                for each in rule.filter.alternatives
                if each.is_path and each.kind == "subpath"
                if not compare("subpath", "/dev", each.text)
            }
            self.destinations = list(filter(self.can_create_in, folders))
        return any(not compare("subpath", path, folder) for folder in self.destinations)

    def can_create_in(self, folder: str) -> bool:
        return self.outcome("file-write-create", folder + "/\0").verdict == "allow"


def _named_path(condition: Filter) -> str | None:
    """Returns the one path that a filter guards, if it names one."""
    if not condition.is_path:
        return None
    kind, path = condition.kind, condition.text
    if kind == "regex":
        kind, path, _ = patterns.spelling(path) or ("", "", False)
    return path if kind and can_match("literal", path) else None
