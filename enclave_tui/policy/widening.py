"""What a grant to write does to a Policy, and which grants need a second thought."""

import os
from collections.abc import Mapping

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_within, lineage, resolve
from enclave_tui.base.text import short_path
from enclave_tui.policy.collector import Collector
from enclave_tui.policy.hazards import SECRET, START_UP, Hazards
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.projects import GIT, GIT_CONFIG, HOST_WOULD_RUN
from enclave_tui.policy.rules import GRANT, OUTSIDE, Access, Rule, Rules, file_or_folder

DEFAULTS = (OUTSIDE, "filesystem.home")
# By how their sources end. The user's own denials and our stores yield to no grant.
_LIFTED_ON_PURPOSE = (*SECRET, GIT, GIT_CONFIG, HOST_WOULD_RUN, START_UP, " would run on the host")


def danger_of(policy: Policy, path: str, hazards: Hazards | None = None) -> str:
    """What a grant for this real path would uncover, if anything. Raises if none can open it."""
    danger = danger_if_real(policy, path, hazards)
    refuse_links(path)
    return danger


def danger_if_real(policy: Policy, path: str, hazards: Hazards | None = None) -> str:
    """Whether it raises depends on the rules alone, so a sandbox may hear of that."""
    name, lifted = short_path(path), lifted_by_grant(policy, path)
    if policy.access(path) is not Access.WRITE:
        lifted |= {(hazards or Hazards(policy)).source_at(path)} - {""}
    if any(source.endswith(SECRET) for source in lifted):
        return f"{name} is one of your secrets. The sandbox could read it and send it away."
    if lifted:
        return f"The host runs what {name} says, so the sandbox could act with your authority."
    return ""


def real_path_inside(path: str) -> str:
    """A sandbox sees a hidden file as a link, which isn't to be followed."""
    real, links = resolve(path)
    masks = (place for place, to in links.items() if to.endswith(f"/{locations.HIDDEN_NAME}"))
    return next(masks, real)


def refuse_links(path: str) -> None:
    if os.path.realpath(path) != path:
        raise EnclaveError(f"{short_path(path)} leads through a link. Name its real place.")


def refuse_system_and_home(path: str) -> None:
    special = any(is_within(path, folder) for folder in ("/proc", "/sys", "/dev"))
    if special or is_within(locations.home(), path):
        raise EnclaveError(
            f"{short_path(path)} is a part of the system, or holds your home folder."
        )


def refuse_if_uncreatable(path: str) -> None:
    present = next(filter(os.path.lexists, lineage(path)))
    if present != path and not (os.path.isdir(present) and os.access(present, os.W_OK | os.X_OK)):
        raise EnclaveError(
            f"{short_path(path)} isn't there, and you can't create it in {short_path(present)}."
        )


def lifted_by_grant(policy: Policy, path: str) -> set[str]:
    """The sources of the rules in the way, but for the defaults."""
    refuse_system_and_home(path)
    access, deciding = policy.explain(path)
    in_the_way = [*_denials(policy.reads, path), *_denials(policy.writes, path)]
    sources = [deciding.source] if access is Access.PRIVATE else [r.source for r in in_the_way]
    for source in sources:
        if source not in DEFAULTS and not source.endswith(_LIFTED_ON_PURPOSE):
            raise EnclaveError(
                f"{short_path(path)} is {access.value} because of {source}, "
                "which no grant can change."
            )
    return set(sources).difference(DEFAULTS)


def _denials(rules: Rules, path: str) -> list[Rule]:
    """Those that would decide in turn, if each one before were lifted."""
    denials: list[Rule] = []
    above = set(lineage(path))
    for rule in [rule for rule in rules if rule.path in above]:
        if not rule.private and rule.covers(path):
            denials = [] if rule.allow else [*denials, rule]
    return denials


def with_grants(policy: Policy, granted: Mapping[str, bool]) -> Policy:
    """A stored grant does nothing once it would lift a rule that the user wasn't told of.

    Nor does one for a drive that is unplugged, which must not keep the run from starting.
    """
    hazards, collect = Hazards(policy), Collector(policy.settings, policy.system)
    for path, confirmed in granted.items():
        try:
            lifted = lifted_by_grant(policy, path) - {START_UP}
            refuse_links(path)
            refuse_if_uncreatable(path)
        except EnclaveError:
            continue
        if (confirmed or not lifted) and policy.access(path) is not Access.WRITE:
            policy = _widened(policy, path, hazards, collect)
    return policy


def widened(policy: Policy, path: str) -> Policy:
    """With a grant that `danger_of` admits. Every denial deeper than the path still stands."""
    return _widened(policy, path, Hazards(policy), Collector(policy.settings, policy.system))


def _widened(policy: Policy, path: str, hazards: Hazards, collect: Collector) -> Policy:
    kept = collect.protecting(hazards.inside(path))
    kept = [rule for rule in kept if policy.access(rule.path) is not Access.WRITE]
    grant, reads = Rule(True, path, GRANT), policy.reads
    if not reads.deciding(path).allow:
        secrets = (r._replace(if_missing="") for r in kept if r.source.endswith(SECRET))
        still_hidden = [rule for rule in secrets if not reads.deciding(rule.path).allow]
        reads = _opened(reads, grant, still_hidden)
    return policy._replace(
        reads=reads,
        writes=_opened(policy.writes, grant._replace(if_missing=file_or_folder(path)), kept),
        pinned=tuple(dict.fromkeys((*policy.pinned, *collect.pinned))),
    )


def _opened(rules: Rules, grant: Rule, kept: list[Rule]) -> Rules:
    """The grant goes as early as it can, so that an earlier grant inside it still wins."""
    listed, deciding = list(rules), rules.deciding(grant.path)
    after = len(listed) - listed[::-1].index(deciding)
    deeper = [
        rule
        for rule in ([] if deciding.allow else listed[:after])
        if not rule.allow and not rule.covers(grant.path)
        if (rule.may_match_in(grant.path) if rule.pattern else is_within(rule.path, grant.path))
    ]
    return Rules([*listed[:after], grant, *deeper, *kept, *listed[after:]])
