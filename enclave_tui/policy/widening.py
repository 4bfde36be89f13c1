"""Applies write grants to a Policy, and says which grants are dangerous."""

import os
from collections.abc import Mapping

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import PathSet, is_within, lineage, real_path, resolve
from enclave_tui.base.text import short_path
from enclave_tui.policy.applications import APPLICATIONS
from enclave_tui.policy.collector import Collector
from enclave_tui.policy.hazards import SECRET, START_UP, Hazards
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.projects import GIT, GIT_CONFIG, HOST_WOULD_RUN
from enclave_tui.policy.rules import GRANT, OUTSIDE, Access, Rule, Rules, file_or_folder

DEFAULTS = (OUTSIDE, APPLICATIONS, "filesystem.home")
# A grant can lift a rule whose source ends like this, but not the user's denials or our stores.
_LIFTED_ON_PURPOSE = (*SECRET, GIT, GIT_CONFIG, HOST_WOULD_RUN, START_UP, " would run on the host")


def danger_of(policy: Policy, path: str, hazards: Hazards | None = None) -> str:
    """Describes the danger of granting this real path, or returns "". Raises if no grant can."""
    danger = danger_if_real(policy, path, hazards)
    refuse_links(path)
    return danger


def danger_if_real(policy: Policy, path: str, hazards: Hazards | None = None) -> str:
    """Works as `danger_of`, but raises from the rules alone, so a sandbox may see the error."""
    name, lifted = short_path(path), lifted_by_grant(policy, path)
    if policy.access(path) is not Access.WRITE:
        lifted |= {(hazards or Hazards(policy)).source_at(path)} - {""}
    if any(source.endswith(SECRET) for source in lifted):
        return f"{name} is one of your secrets. The sandbox could read it and send it away."
    if lifted:
        return f"The host runs what {name} says, so the sandbox could act with your authority."
    return ""


def real_path_inside(path: str) -> str:
    """Resolves a path inside a sandbox, but stops at a link that stands for a hidden file."""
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


def lifted_by_grant(policy: Policy, path: str, *, writing: bool = True) -> set[str]:
    """Returns the sources of the rules, other than defaults, that a grant would lift."""
    refuse_system_and_home(path)
    access, deciding = policy.explain(path)
    in_the_way = [
        *_denials(policy.reads, path),
        *(_denials(policy.writes, path) if writing else ()),
    ]
    sources = [deciding.source] if access is Access.PRIVATE else [r.source for r in in_the_way]
    for source in sources:
        if source not in DEFAULTS and not source.endswith(_LIFTED_ON_PURPOSE):
            raise EnclaveError(
                f"{short_path(path)} is {access.value} because of {source}, "
                "which no grant can change."
            )
    return set(sources).difference(DEFAULTS)


def _denials(rules: Rules, path: str) -> list[Rule]:
    """Returns the denials that would decide the path in turn, as each one was lifted."""
    denials: list[Rule] = []
    above = PathSet(lineage(path))
    for rule in [rule for rule in rules if rule.path in above]:
        if not rule.private and rule.covers(path):
            denials = [] if rule.allow else [*denials, rule]
    return denials


def with_grants(policy: Policy, granted: Mapping[str, bool]) -> Policy:
    """Applies stored grants, but none that would lift a rule that the user wasn't told of.

    It also skips a grant on an unplugged drive, which must not keep the run from starting.
    """
    hazards, collect = Hazards(policy), Collector(policy.settings, policy.system)
    for stored, confirmed in granted.items():
        path = real_path(stored)
        try:
            lifted = lifted_by_grant(policy, path) - {START_UP}
            refuse_links(stored)
            refuse_if_uncreatable(path)
        except EnclaveError:
            continue
        if (confirmed or not lifted) and policy.access(path) is not Access.WRITE:
            policy = _widened(policy, path, hazards, collect)
    return policy


def widened(policy: Policy, path: str) -> Policy:
    """Applies a grant that `danger_of` admits. Every denial deeper than the path still stands."""
    return _widened(policy, path, Hazards(policy), Collector(policy.settings, policy.system))


def _widened(policy: Policy, path: str, hazards: Hazards, collect: Collector) -> Policy:
    kept = collect.protecting(hazards.inside(path))
    kept = [rule for rule in kept if policy.access(rule.path) is not Access.WRITE]
    grant = Rule(True, path, GRANT)
    return policy._replace(
        reads=reads_with(policy.reads, grant, kept),
        writes=_opened(policy.writes, grant._replace(if_missing=file_or_folder(path)), kept),
        pinned=tuple(dict.fromkeys((*policy.pinned, *collect.pinned))),
    )


def reads_with(reads: Rules, grant: Rule, hazards: list[Rule]) -> Rules:
    """Shows the grant's path, but none of the secrets among the hazards in it."""
    if reads.deciding(grant.path).allow:
        return reads
    secrets = (r._replace(if_missing="") for r in hazards if r.source.endswith(SECRET))
    return _opened(reads, grant, [r for r in secrets if not reads.deciding(r.path).allow])


def _opened(rules: Rules, grant: Rule, kept: list[Rule]) -> Rules:
    """Inserts the grant as early as it can go, so that an earlier grant inside it still wins."""
    listed, deciding = list(rules), rules.deciding(grant.path)
    after = len(listed) - listed[::-1].index(deciding)
    deeper = [
        rule
        for rule in ([] if deciding.allow else listed[:after])
        if not rule.allow and not rule.covers(grant.path)
        if (rule.may_match_in(grant.path) if rule.pattern else is_within(rule.path, grant.path))
    ]
    return Rules([*listed[:after], grant, *deeper, *kept, *listed[after:]])
