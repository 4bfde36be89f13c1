"""Checks the user's own Seatbelt profile, and turns it into rules that Linux can enforce."""

import os
from collections.abc import Iterator

from enclave_tui.base import locations
from enclave_tui.base.errors import SettingsError
from enclave_tui.base.paths import is_device, is_within, lineage
from enclave_tui.base.text import short_path
from enclave_tui.policy.collector import Collector
from enclave_tui.policy.policy import Policy, profile_parameters
from enclave_tui.policy.rules import Access, Rule, Rules
from enclave_tui.sbpl.decide import Decider
from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.sbpl.imports import APPLE_FOLDERS
from enclave_tui.sbpl.model import Profile, ProfileError
from enclave_tui.sbpl.normalising import normalised
from enclave_tui.sbpl.translate import PART_OF_THE_NETWORK, PathRule, translate
from enclave_tui.settings import globs
from enclave_tui.settings.settings import Settings

# With this line, the state of whichever agent runs stays writable. No fixed rule could say that.
KEEP_AGENT_STATE = "(define allow-agent-state #t)"
# No program starts without these.
_SYSTEM = ("/bin/sh", "/lib", "/lib64", "/usr/lib")
_PORT_SETTINGS = {
    "network.host_ports": "network-outbound",
    "network.publish_ports": "network-inbound",
}


def profile_error(settings: Settings, problem: str, line: int | None = None) -> SettingsError:
    return SettingsError(settings["sandbox_profile_file"] or "sandbox_profile", problem, line)


def evaluated(policy: Policy, text: str) -> Profile:
    """Evaluates text that starts with the custom profile. Refuses one that breaks the boundary."""
    try:
        profile = evaluate(text, profile_parameters(policy))
    except ProfileError as error:
        problem = error.message
        if error.code == "unset-parameter":
            cause = problem.partition("; ")[0]
            problem = f"{cause}; a run sets only WORKDIR, HOME, RUNDIR and PROXY_PORT"
        raise profile_error(policy.settings, problem, error.line) from None
    for path in profile.imports:
        if not any(is_within(path, folder) for folder in APPLE_FOLDERS):
            problem = f"it imports {path}, which trust wouldn't cover. Paste those rules in."
            raise profile_error(policy.settings, problem)
    for rule in profile.rules:
        if "no-sandbox" in rule.modifiers:
            problem = "no-sandbox would let a program out. Use unboxexec_allowed_commands for it."
            raise profile_error(policy.settings, problem, rule.line)
    return profile


class OwnNetwork:
    """What a custom profile says of the network, without the rules that we append."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._decider = Decider(evaluated(policy, policy.settings.custom_profile))

    def allows(self, operation: str, address: str) -> bool:
        return self._decider.decide(operation, f"tcp:{address}").verdict == "allow"

    def admits_proxy(self) -> bool:
        """Returns whether the proxy may be used. Allowing localhost alone means staying offline."""
        named = '"PROXY_PORT"' in normalised(self._policy.settings.custom_profile)
        return self.allows("network-outbound", f"localhost:{self._policy.proxy_port}") and (
            named or all(self.allows("network-outbound", f"example.com:{p}") for p in (80, 443))
        )


def is_agent_state(policy: Policy, rule: Rule) -> bool:
    return any(rule.source == f"{name}'s state" for name in policy.agents)


def kept_state(policy: Policy, granted: list[Rule]) -> list[Rule]:
    """Returns the rules for the running agents' state, if the profile asks to keep them."""
    is_kept = KEEP_AGENT_STATE in normalised(policy.settings.custom_profile).split("\n")
    return [rule for rule in granted if is_kept and is_agent_state(policy, rule)]


def closed_state_notes(policy: Policy, granted: list[Rule]) -> list[str]:
    """Says so if an agent can't write its own state, as most then die without a word."""
    if not policy.agents or kept_state(policy, granted):
        return []
    try:
        decider = Decider(evaluated(policy, policy.settings.custom_profile))
    except SettingsError:
        return []  # The back end reports the mistake.
    # An agent's main folder comes first.
    homes = {rule.source: rule.path for rule in granted[::-1] if is_agent_state(policy, rule)}
    return [
        f"The custom profile doesn't allow writing {source} in {short_path(path)}, so it may "
        f"fail. Add this line to the profile: {KEEP_AGENT_STATE}"
        for source, path in homes.items()
        if decider.decide("file-write-data", f"{path}/any-name").verdict != "allow"
    ]


def written_places(base: Policy, collect: Collector, hidden: list[str]) -> list[Rule]:
    """Returns the profile's rules that allow writing in a hidden place, which is then shown."""
    try:
        writes = LinuxProfile(base, collect).writes if base.settings.custom_profile else []
    except SettingsError:
        # A Mac can enforce what Linux can't, and its back end reports a real mistake.
        return []
    return [
        rule._replace(if_missing="")
        for rule in writes
        if rule.allow and not is_within(base.home, rule.path)
        if any(is_within(rule.path, place) for place in hidden)
    ]


class LinuxProfile:
    """A custom profile as rules of a Policy, never looser than written."""

    def __init__(self, base: Policy, collect: Collector) -> None:
        self._base, self._collect = base, collect
        try:
            self._translation = translate(evaluated(base, base.settings.custom_profile))
        except ProfileError as error:
            raise profile_error(base.settings, error.message, error.line) from None
        self._dropped = {(each.line, each.reason) for each in self._translation.dropped}
        if not (running := self._translation.run.deciding(base.workspace)).allow:
            raise self._cannot_stop(running, base.workspace)
        write = self._translation.write
        self.writes = [Rule(True, "/", "the custom profile")] if write.default else []
        for rule in write.rules:
            # The sandbox has a /tmp of its own, and Policy.pinned enforces the pinned paths.
            if rule.path not in (("/tmp", "/tmp/") if rule.allow else self._translation.pinned):
                self.writes += self._rules(rule, creates=True)

    def _rules(self, written: PathRule, *, creates: bool = False) -> list[Rule]:
        allow, kind, path, line = written
        source = f"the custom profile, line {line}"
        folder, name = os.path.split(path)
        if is_device(path) and (allow or creates):
            return []
        real = os.path.realpath(folder if kind == "prefix" else path)
        if allow and real not in (folder, path):
            if not (self._translation.write if creates else self._translation.read).allows(real):
                reason = f"{path} leads through a link, so Seatbelt wouldn't match it"
                self._dropped.add((line, reason))
            return []
        if kind == "literal" and os.path.isdir(path):
            if creates or not allow:
                verb = "allow" if allow else "deny"
                self._dropped.add((line, f"a mount can't {verb} {path} without its contents"))
            if allow:
                return []
        if kind == "prefix" and not name:
            # The prefix covers all that is in a folder, new entries too.
            path, folder = folder, os.path.dirname(folder)
        elif kind == "prefix":
            pattern = f"{globs.escape_glob(name)}*"
            if rules := self._collect.rules(allow, folder, source, pattern=pattern):
                return rules
        ours = any(is_within(folder, each) for each in (self._base.home, self._base.workspace))
        # Only a folder of the user's own: a profile names many that only a Mac has.
        if allow and creates and kind != "literal" and ours and os.path.isdir(folder):
            return self._collect.rules(True, path, source, "folder")
        return self._collect.rules(allow, path, source, "report" if creates and not allow else "")

    def shown_in_tmp(self) -> list[Rule]:
        """Returns the profile's rules inside /tmp, which mean the host's /tmp."""
        named = (rule for rule in self.writes if rule.allow and rule.path.startswith("/tmp/"))
        spoken_for = (self._base.home, locations.temporary_root())
        return [rule for rule in named if not any(is_within(rule.path, s) for s in spoken_for)]

    def narrow_reads(self, ours: list[Rule]) -> list[Rule]:
        """Returns rules that show only what both our rules and the profile's show."""
        read, verdicts = self._translation.read, Rules(ours)
        private = [rule for rule in ours if rule.private]
        rules = list(ours) if read.default else [Rule(False, "/", "the custom profile"), *private]
        for rule in (each for written in read.rules for each in self._rules(written)):
            if not rule.allow:
                rules.append(rule)
                continue
            if (above := verdicts.deciding(rule.path)).allow:
                rules.append(above._replace(path=rule.path, pattern=""))
            rules += (
                each
                for each in ours
                if (
                    is_within(each.path, rule.path)
                    and (each.pattern or verdicts.deciding(each.path) is each)
                )
                or (each.pattern and not each.allow and is_within(rule.path, each.path))
            )
        narrowed = Rules(rules)
        for needed in self._collect.all(True, filter(os.path.exists, _SYSTEM), ""):
            if not narrowed.deciding(needed.path).allow:
                problem = (
                    f"it hides {needed.path}, which Linux programs need. Allow file-read* there."
                )
                raise profile_error(self._base.settings, problem)
        return rules

    def _cannot_stop(self, rule: PathRule, place: str) -> SettingsError:
        problem = (
            f"Linux can deny process-exec only by hiding the programs, and it can't hide {place}. "
            "Deny single programs, or remove that."
        )
        return profile_error(self._base.settings, problem, rule.line)

    def _hidden_programs(self, policy: Policy) -> list[str]:
        """Returns notes on programs hidden to stop them running. Raises if one could still run."""
        run, notes = self._translation.run, []
        for shown in policy.reads.effective():
            if (shown.allow or shown.private) and not (rule := run.deciding(shown.path)).allow:
                raise self._cannot_stop(rule, shown.path)
        for rule in (each for each in run.rules if not each.allow):
            place = os.path.realpath(rule.path)
            if rule.kind == "prefix" and not rule.path.endswith("/"):
                place = os.path.realpath(os.path.dirname(rule.path))
            elif os.path.exists(place):
                notes.append(
                    f"custom profile, line {rule.line}: {rule.path} is hidden, "
                    "as Linux has no other way to deny process-exec"
                )
            # Where no mask can stand yet, a program could be put later.
            access = policy.access(next(filter(os.path.exists, lineage(place))))
            if access in (Access.WRITE, Access.PRIVATE) or is_device(place):
                raise self._cannot_stop(rule, rule.path)
        return notes

    def _creatable(self, policy: Policy) -> Iterator[str]:
        """Refuses a denied path that is missing, as no mount can guard it. A prefix gets a note."""
        for rule in policy.writes.effective():
            if rule.allow or not rule.source.startswith("the custom profile, line"):
                continue
            existing = next(filter(os.path.lexists, lineage(rule.path)))
            # Our own rules already guard some paths, such as a missing ~/.aws.
            ours_too = rule.path in policy.watched or policy.access(rule.path) is Access.HIDDEN
            if policy.access(existing) is not Access.WRITE or ours_too:
                continue
            line = int(rule.source.rpartition(" ")[2])
            problem = f"Linux can't stop {rule.target} from being created"
            if rule.pattern:
                yield f"custom profile, line {line}: {problem}; a new match is reported and guarded"
            elif existing != rule.path:
                raise profile_error(policy.settings, f"{problem}. Create it, or remove that.", line)

    def _partial(self, policy: Policy) -> str:
        """Returns the network mode under a profile that doesn't allow the whole network."""
        if policy.network == "open":
            return "none"
        own = OwnNetwork(policy)
        for key, operation in _PORT_SETTINGS.items():
            for port in policy.settings[key]:
                if not own.allows(operation, f"localhost:{port}"):
                    problem = f"it denies {operation} on port {port}. Allow it, or change {key}."
                    raise profile_error(policy.settings, problem)
        if policy.network == "allowlist" and not own.admits_proxy():
            return "none"
        self._dropped = {each for each in self._dropped if each[1] != PART_OF_THE_NETWORK}
        return policy.network

    def limit(self, policy: Policy) -> Policy:
        translation = self._translation
        network = policy.network if translation.network == "open" else self._partial(policy)
        notes = [
            f"custom profile, line {line}: dropped on Linux: {reason}"
            for line, reason in sorted(self._dropped)
        ]
        notes += [*self._hidden_programs(policy), *self._creatable(policy)]
        return policy._replace(
            tmp_writable=translation.write.allows("/tmp/any-name"),
            network=network,
            sockets=tuple(filter(translation.sockets.allows, policy.sockets)),
            pinned=(*policy.pinned, *translation.pinned),
            notes=(*policy.notes, *notes),
        )
