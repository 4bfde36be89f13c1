"""Turns a profile's file and network rules into plain data for Linux, never looser than written."""

from collections.abc import Callable

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.sbpl import vocabulary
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
from enclave_tui.sbpl.decide import IMPLICIT_DENY, Match, Outcome
from enclave_tui.sbpl.matching import Index, Target, compare
from enclave_tui.sbpl.model import ANY_OPERATION, Filter, Place, Profile, ProfileError, combine

_READS = vocabulary.members("file-read*")
_WRITES = vocabulary.members("file-write*")
_ABOUT_WRITING = {*_WRITES, *vocabulary.lineage("file-write*")}
_NETWORK = vocabulary.members("network*")
_USE_A_PATH = "use subpath, literal or prefix, or a regex that spells one with its dots escaped"
PART_OF_THE_NETWORK = (
    "the network is allowed only in part, so on Linux there is none; (allow network*) opens it"
)
_PRIVATE = ("/etc", "/tmp", "/var")


class PathRule(NamedTuple):
    allow: bool
    kind: str  # "subpath", "literal" or "prefix"
    path: str
    line: int


class PathRules(NamedTuple):
    """Path rules, of which the last that matches a resolved path decides, or else `default`."""

    default: bool
    rules: tuple[PathRule, ...]

    def deciding(self, path: str) -> PathRule:
        matching = (rule for rule in reversed(self.rules) if compare(rule.kind, rule.path, path))
        return next(matching, PathRule(self.default, "subpath", "/", 0))

    def allows(self, path: str) -> bool:
        return self.deciding(path).allow


class Dropped(NamedTuple):
    line: int
    reason: str


class Translation(NamedTuple):
    read: PathRules
    write: PathRules
    network: str  # "open" or "none"
    sockets: PathRules  # connecting to a unix socket
    # The literal denies in `write` that only forbid removing, renaming or replacing the path.
    # Making it a writable mount point enforces one of these just as well.
    pinned: tuple[str, ...]
    dropped: tuple[Dropped, ...]
    # Denies what may be read but not run. No mount can say that, so `read` denies it too.
    run: PathRules


def translate(profile: Profile) -> Translation:
    """Translates a profile for Linux. Raises ProfileError for a deny that Linux can't express."""
    for noted in profile.findings:
        if noted.severity == "error":
            raise ProfileError(noted.message, Place(noted.line, noted.column), noted.code)
    return _Translator(profile).translate()


def _linux_spelling(condition: Filter) -> Filter:
    moved = []
    for top in _PRIVATE:
        on_mac = f"/private{top}"
        if condition.kind != "literal" and compare(condition.kind, condition.text, on_mac):
            moved.append(condition._replace(kind="subpath", text=top))
        elif compare("subpath", on_mac, condition.text):
            return condition._replace(text=condition.text.removeprefix("/private"))
    if condition.text == "/":
        return condition
    is_top = condition.text.removeprefix("/private") in _PRIVATE and moved
    return combine("any", moved if is_top else [condition, *moved], condition.place)


def _refusal(match: Match, operation: str, fix: str) -> ProfileError:
    rule = match.rule
    if match.filter and ANY_OPERATION in rule.operations:
        message = f"{match.filter.text} can't be read here and might deny something; remove it"
    else:
        condition = f" for {cause(match.filter)}" if match.filter else ""
        message = f"Linux can't deny {operation.rstrip('*')}{condition}; {fix}"
    place = Place(1, 1) if rule is IMPLICIT_DENY else (match.filter or rule).place
    return ProfileError(message, place, "untranslatable")


class _Translator:
    def __init__(self, profile: Profile) -> None:
        self.survey = Survey(simplify(profile, _linux_spelling, careful=True), exact_case=True)
        self.dropped: dict[Place, str] = {}
        self.pinned: set[str] = set()

    def translate(self) -> Translation:
        read, run = self.read_and_run()
        write = self.write()
        sockets = _access(self.settled(["network-outbound"]))
        network = self.network()
        self.refuse_other_denies()
        denied = (rule.path for rule in write.rules if rule.kind == "literal" and not rule.allow)
        pinned = tuple(path for path in denied if path in self.pinned)
        dropped = {Dropped(place.line, reason) for place, reason in self.dropped.items()}
        return Translation(read, write, network, sockets, pinned, tuple(sorted(dropped)), run)

    def drop(self, match: Match, reason: str) -> None:
        self.dropped.setdefault((match.filter or match.rule).place, reason)

    def outcomes(self, area: Area, operations: list[str]) -> dict[str, Outcome]:
        """Returns the outcomes that a mount has to honour."""
        # Operations that the same rules govern have the same outcome.
        distinct = {self.survey.decider.lineage(name): name for name in operations}
        found = {key: self.survey.outcome(area.probe(name)) for key, name in distinct.items()}
        outcomes = {name: found[self.survey.decider.lineage(name)] for name in operations}
        data = outcomes.get("file-read-data")
        if data and data.winner.rule.allow:
            # Who may read a file may see its attributes, unless a rule denies those by name.
            return {
                name: outcome
                for name, outcome in outcomes.items()
                if outcome is data or _denies_by_name(outcome, name)
            }
        return outcomes

    def settled(self, operations: list[str], *others: str) -> dict[Area, Match]:
        areas = self.survey.areas(*operations, *others)
        return {area: self.settle(area, operations) for area in sorted(areas)}

    def read_and_run(self) -> tuple[PathRules, PathRules]:
        """Returns the read and run rules. A program that may not be run is hidden as well."""
        read, unrunnable = self.settled(_READS, "process-exec*"), {}
        for area, reading in read.items():
            winner, rivals = self.survey.outcome(area.probe("process-exec*"))
            denial = next((each for each in (winner, *rivals) if not each.rule.allow), None)
            if not (denial and reading.rule.allow):
                continue
            if denial is not winner:
                raise _refusal(denial, "process-exec", _USE_A_PATH)
            if area == EVERYWHERE or not denial.filter:
                fix = f"allow it wherever access is allowed, as in {area.path}"
                raise _refusal(denial, "process-exec", fix)
            unrunnable[area] = denial
        allowed = Match(IMPLICIT_DENY._replace(allow=True), "default", None)
        return _access(read | unrunnable), _access(dict.fromkeys(read, allowed) | unrunnable)

    def write(self) -> PathRules:
        """Returns the write rules. Each place in the sandbox's private /tmp gets its own."""
        inner = Index(
            (leaf, None)
            for rule in self.survey.profile.rules
            if rule.allow and rule.filter and not _ABOUT_WRITING.isdisjoint(rule.operations)
            for leaf in rule.filter.leaves()
            if leaf.is_path and leaf.text.startswith("/tmp/") and leaf.text != "/tmp/"
        )

        def is_named(area: Area) -> bool:
            probe = area.probe("")
            return any(compare(f.kind, f.text, probe.text) for _, f, _ in inner.find(probe))

        return _access(self.settled(_WRITES), is_named)

    def settle(self, area: Area, operations: list[str]) -> Match:
        """Returns the rule that decides the area for all of the operations."""
        outcomes = self.outcomes(area, operations)
        denied = {name: each for name, each in outcomes.items() if not each.winner.rule.allow}
        if not denied:
            for outcome in outcomes.values():
                if outcome.rivals:
                    raise _refusal(outcome.rivals[0], outcome.rivals[0].operation, _USE_A_PATH)
            return next(iter(outcomes.values())).winner

        # The usual devices are open whatever the profile says.
        for outcome in () if area.path.startswith("/dev/") else denied.values():
            for rival in outcome.rivals:
                reason = f"Linux can't express {cause(rival.filter)}" if rival.filter else ""
                self.drop(rival, reason)
        name, first = min(denied.items(), key=lambda item: not item[0].endswith("-data"))
        others = [each for name, each in outcomes.items() if name not in denied]
        only_moves = denied.keys() - {"file-write-create"} == {"file-write-unlink"}
        if area.kind == "literal" and only_moves and not any(each.rivals for each in others):
            self.pinned.add(area.path)
            return denied["file-write-unlink"].winner
        # A folder on the way to something shown has attributes all the same.
        on_the_way = area.kind == "literal" and name == "file-read-data"
        for outcome in () if on_the_way or area.path.startswith("/dev/") else others:
            reason = f"{name} stays denied in {area.path}, and Linux can't allow only the rest"
            self.drop(outcome.winner, reason)
        return first.winner

    def network(self) -> str:
        ports = {port for _, port in self.survey.addresses(*_NETWORK)} - {"*"} | {OTHER_PORT}
        outcomes = [
            self.survey.outcome(Target(operation, protocol, host, port))
            for operation in _NETWORK
            for protocol in ("tcp", "udp")
            for host in (*REMOTE_HOSTS, *LOCAL_HOSTS)
            for port in sorted(ports)
        ]
        if all(outcome.verdict == "allow" for outcome in outcomes):
            return "open"
        for outcome in outcomes:
            for match in (outcome.winner, *outcome.rivals):
                if match.rule.allow:
                    self.drop(match, PART_OF_THE_NETWORK)
                elif ANY_OPERATION in match.rule.operations:
                    raise _refusal(match, "network*", "remove it")
        return "none"

    def refuse_other_denies(self) -> None:
        """Refuses a profile that denies an operation that no mount can deny."""
        for operation in ("file-ioctl", "file-lock", "file-map-executable", "process-fork"):
            self.refuse(operation, _READS)
        # A link can't cross from a read-only mount to a writable one.
        self.refuse("file-link", _WRITES)

    def refuse(self, operation: str, needs: list[str]) -> None:
        if operation not in self.survey.decider.lineage(operation):
            return
        for area in sorted(self.survey.areas(operation, *needs)):
            winner, rivals = self.survey.outcome(area.probe(operation))
            for match in (winner, *rivals):
                if match.rule.allow or match.operation != operation or _mac_only(match):
                    continue
                if all(each.winner.rule.allow for each in self.outcomes(area, needs).values()):
                    fix = f"allow it wherever access is allowed, as in {area.path}"
                    raise _refusal(match, operation, fix)


def _access(
    deciding: dict[Area, Match], stands_out: Callable[[Area], bool] = lambda area: False
) -> PathRules:
    """Turns areas into rules. An allowed area that `stands_out` always keeps its own rule."""
    labels = {
        area: (match.rule.allow, match.rule.allow and stands_out(area))
        for area, match in deciding.items()
    }
    everywhere, *rules = (
        PathRule(deciding[area].rule.allow, *written, _line(deciding[area]))
        for written, area in outline(labels)
    )
    return PathRules(everywhere.allow, tuple(rules))


def _denies_by_name(outcome: Outcome, operation: str) -> bool:
    matches = (outcome.winner, *outcome.rivals)
    return any(match.operation == operation and not match.rule.allow for match in matches)


def _mac_only(match: Match) -> bool:
    """Returns whether the rule tests a Mac's ioctl numbers, which mean nothing on Linux."""
    leaves = match.filter.leaves() if match.filter else []
    return any(leaf.subject == "ioctl-command" for leaf in leaves)


def _line(match: Match) -> int:
    return (match.filter or match.rule).place.line
