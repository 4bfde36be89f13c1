"""Finds the rule that decides an operation on a target, by Seatbelt's precedence."""

from collections.abc import Iterator

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.sbpl import vocabulary
from enclave_tui.sbpl.interruption import stop_if_outdated
from enclave_tui.sbpl.matching import Index, Matcher, Target, parse_target
from enclave_tui.sbpl.model import ANY_OPERATION, Filter, Place, Profile, Rule

# Decides when nothing else does.
IMPLICIT_DENY = Rule(False, ("default",), None, Place(0, 0))
# (deny default) is known to leave the first of these allowed, and is said to leave the others.
_BEYOND_DEFAULT = "process-info"
_MAYBE_BEYOND_DEFAULT = ("dynamic-code-generation", "file-map-exec", "iokit-get-prop", "nvram")


class Verdict(NamedTuple):
    verdict: str  # "allow", "deny" or "unknown"
    reason: str
    line: int | None  # of the rule that decides, or that leaves it unknown


class Match(NamedTuple):
    rule: Rule
    operation: str  # the one of its operations that applies
    filter: Filter | None  # the one of its alternatives that applies

    def describe(self) -> str:
        condition = f" {self.filter.describe()}" if self.filter else ""
        return f"({self.rule.action} {self.operation}{condition}) on {self.rule.place}"


class Outcome(NamedTuple):
    """The first rule that surely matches, and those ahead of it that might and would disagree."""

    winner: Match
    rivals: list[Match]

    @property
    def verdict(self) -> str:
        return "unknown" if self.rivals else self.winner.rule.action


class Decider:
    def __init__(self, profile: Profile, *, exact_case: bool = False) -> None:
        self.matcher = Matcher(exact_case)
        self._rules = profile.rules
        self._unfiltered = {
            operation: rule
            for rule in profile.rules
            if rule.filter is None
            for operation in rule.operations
        }
        self._named = {operation for rule in profile.rules for operation in rule.operations}
        self._indexes: dict[str, Index] = {}
        self._lineages: dict[str, tuple[str, ...]] = {}

    def lineage(self, operation: str) -> tuple[str, ...]:
        """Returns the operation and its wildcards, without those that no rule is about."""
        if operation not in self._lineages:
            self._lineages[operation] = tuple(
                name
                for name in vocabulary.lineage(operation)
                if name in self._named or ANY_OPERATION in self._named
            )
        return self._lineages[operation]

    def candidates(self, target: Target) -> Iterator[Match]:
        """Yields the rules that may apply, strongest first. The last has no filter."""
        stop_if_outdated()
        for operation in self.lineage(target.operation):
            if operation not in self._indexes:
                self._indexes[operation] = Index(
                    (alternative, rule)
                    for rule in reversed(self._rules)
                    if rule.filter
                    and (operation in rule.operations or ANY_OPERATION in rule.operations)
                    for alternative in rule.filter.alternatives
                )
            for _, alternative, rule in self._indexes[operation].find(target):
                yield Match(rule, operation, alternative)
            if operation in self._unfiltered:
                yield Match(self._unfiltered[operation], operation, None)
                return
        yield Match(IMPLICIT_DENY, "default", None)

    def outcome(self, target: Target) -> Outcome:
        unsure = []
        for match in self.candidates(target):
            matched = match.filter is None or self.matcher.matches(match.filter, target)
            if matched:
                break
            if matched is None:
                unsure.append(match)
        return Outcome(match, [each for each in unsure if each.rule.allow != match.rule.allow])

    def decide(self, operation: str, target: str = "") -> Verdict:
        """Decides one operation. Raises ValueError for an unknown one, or a malformed target.

        The target is a resolved path, tcp:HOST:PORT, udp:HOST:PORT, a socket's path or a name. A
        wildcard is allowed only if everything under it is.
        """
        name = vocabulary.OPERATION_ALIASES.get(operation, operation)
        if name not in vocabulary.OPERATIONS:
            known = [*vocabulary.OPERATIONS, *vocabulary.OPERATION_ALIASES]
            fix = vocabulary.suggestion(operation, known, "try file-read-data or network-outbound")
            raise ValueError(f"unknown operation {operation}; {fix}")
        verdicts = {
            member: self._verdict(parse_target(member, target))
            for member in vocabulary.members(name)
        }
        # The -data operation speaks for its family where they agree.
        member = min(verdicts, key=lambda each: (_rank(verdicts[each]), not each.endswith("-data")))
        verdict = verdicts[member]
        allowed = [each for each in verdicts if verdicts[each].verdict == "allow"]
        if allowed and verdict.verdict != "allow":
            others = ", ".join(allowed[:3]) + (" and more" if allowed[3:] else "")
            return verdict._replace(reason=f"for {member}, {verdict.reason}; allowed: {others}")
        return verdict

    def filter_line(self, operation: str, target: str, line: int) -> int:
        """Returns the line of the filter that matched, within the deciding rule on `line`."""
        for member in vocabulary.members(vocabulary.OPERATION_ALIASES.get(operation, operation)):
            winner, rivals = self.outcome(parse_target(member, target))
            for match in (*rivals[:1], winner):
                if match.rule.line == line and match.filter:
                    return match.filter.place.line
        return line

    def _verdict(self, target: Target) -> Verdict:
        winner, rivals = self.outcome(target)
        rule = winner.rule
        if winner.operation == "default" and not rule.allow:
            if target.operation.startswith(_BEYOND_DEFAULT):
                return self._beyond_default(target)
            if target.operation.startswith(_MAYBE_BEYOND_DEFAULT):
                reason = (
                    f"(deny default) may not cover {target.operation}; add a rule that names it"
                )
                return Verdict("unknown", reason, rule.line or None)
        if rule is IMPLICIT_DENY:
            reason = "no rule matches, and the default is to deny"
        else:
            reason = f"{'allowed' if rule.allow else 'denied'} by {winner.describe()}"
        if rivals:
            rival = rivals[0]
            return Verdict("unknown", f"{_doubt(rival)}; otherwise {reason}", rival.rule.line)
        return Verdict(rule.action, reason, rule.line or None)

    def _beyond_default(self, target: Target) -> Verdict:
        for match in self.candidates(target):
            denial = None if match.rule.allow else match.filter
            if denial and self.matcher.matches(denial, target) is None:
                return Verdict("unknown", _doubt(match), match.rule.line)
        return Verdict("allow", f"(deny default) doesn't cover {target.operation}", None)


def _rank(verdict: Verdict) -> int:
    return ("deny", "unknown", "allow").index(verdict.verdict)


def _doubt(match: Match) -> str:
    rule = match.rule
    if ANY_OPERATION in rule.operations and match.filter:
        return f"{match.filter.text} ({rule.place}) can't be read here and may {rule.action} it"
    return f"{match.describe()} may apply, which can't be known here"
