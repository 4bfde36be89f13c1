"""Applies read grants to a Policy, and says which of them are dangerous."""

import os
from collections.abc import Mapping

from enclave_tui.base import data
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_within, real_path, resolve
from enclave_tui.base.text import short_path
from enclave_tui.policy.collector import Collector
from enclave_tui.policy.hazards import SECRET, Hazards
from enclave_tui.policy.home.env_files import TooManyFolders, nearest_env_file
from enclave_tui.policy.home.places import HOME
from enclave_tui.policy.needs import expand
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import GRANT, Rule, Rules
from enclave_tui.policy.widening import lifted_by_grant, reads_with, refuse_links


def target_of(policy: Policy, path: str) -> str:
    """Returns what a path leads to. Raises if a sandbox could have chosen that."""
    if any(map(policy.could_create, resolve(path)[1])):
        refuse_links(path)
    return real_path(path)


def read_danger(policy: Policy, path: str, hazards: Hazards | None = None) -> str:
    """Describes the danger of showing a path, or returns "". Raises if no grant can show it."""
    real = target_of(policy, path)
    if policy.reads.deciding(real).allow:
        return ""
    sources = {
        *lifted_by_grant(policy, real, writing=False),
        (hazards or Hazards(policy)).source_at(real),
    }
    is_secret = any(source.endswith(SECRET) for source in sources)
    what = "is one of your secrets" if is_secret else _token_risk(policy, real)
    return what and f"{short_path(real)} {what}. The sandbox could read it and send it away."


def _token_risk(policy: Policy, real: str) -> str:
    """Finishes a sentence that says why showing the path may show tokens, or returns ""."""
    try:
        mixed = _mixed_file(policy, real) or nearest_env_file(policy, real)
    except TooManyFolders:
        return "is too large to search, and may hold a .env file"
    if mixed and not is_within(real, mixed):
        return f"has {short_path(mixed)}, which often holds tokens"
    return mixed and "often holds tokens"


def _mixed_file(policy: Policy, real: str) -> str:
    """Returns a file that showing the path would show, and that often holds tokens, or ""."""
    groups = [*data.load("builtin/home")["start_up"].values()]
    groups += (tool["files"] for tool in data.load("builtin/tool_settings").values())
    places = (real_path(path) for group in groups for entry in group for path in expand(entry))
    found = [path for path in places if is_within(real, path) or is_within(path, real)]
    found += [real] if os.path.basename(real).startswith(".env") else []
    # A listed secret stays hidden in a folder that is shown.
    would_show = (path for path in found if policy.reads.deciding(path).source == HOME)
    return next(filter(os.path.exists, would_show), "")


def with_read_grants(policy: Policy, granted: Mapping[str, bool]) -> Policy:
    """Applies stored grants, but none that would lift a rule that the user wasn't told of.

    A path that leads through a link shows only the link. Its target needs a grant of its own.
    """
    hazards = Hazards(policy)
    for path, confirmed in granted.items():
        try:
            real = target_of(policy, path)
            if resolve(path)[1]:
                policy = _with_links(policy, path)
            elif confirmed or not lifted_by_grant(policy, real, writing=False):
                policy = shown(policy, real, hazards)
        except EnclaveError:
            continue
    return policy


def shown(policy: Policy, path: str, hazards: Hazards | None = None) -> Policy:
    """Applies a grant that `read_danger` admits. Every denial deeper than the path still stands."""
    real = real_path(path)
    if not (hiding := policy.reads.deciding(real)).allow:
        lifted_by_grant(policy, real, writing=False)
        collect = Collector(policy.settings, policy.system)
        kept = collect.protecting((hazards or Hazards(policy)).inside(real))
        writes = policy.writes
        if writes.deciding(real).allow and hiding.source.endswith(SECRET):
            # Only being hidden kept it from being written.
            writes = Rules([*writes, Rule(False, real, hiding.source)])
        reads = reads_with(policy.reads, Rule(True, real, GRANT), kept)
        policy = policy._replace(reads=reads, writes=writes)
    return _with_links(policy, path)


def _with_links(policy: Policy, path: str) -> Policy:
    real, links = resolve(path)
    if not policy.reads.deciding(real).allow:
        return policy
    return policy._replace(shown_links={**policy.shown_links, **links})
