"""Describes a run's Policy to the commands inside it.

They work their answers out from it themselves, so the run follows no path and evaluates no
profile for them. The description holds no variable, and no name from inside a hidden folder.
"""

import os
from typing import Any

from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Rule, Rules
from enclave_tui.policy.system_places import MAC_SCRATCH, TEMPORARY
from enclave_tui.protocol.query_client import ask_run
from enclave_tui.settings.settings import PROFILE_KEYS, Settings

_FIELDS = (
    *("system", "workspace", "home", "run_folder", "sandboxed", "agents", "tmp_writable"),
    *("network", "domains", "proxy_port", "sockets", "keychain", "shown_links", "pinned", "notes"),
)
# How the keys start that those commands need. Of these, only the visible ones are sent.
_NEEDED = (*PROFILE_KEYS, "network.", "guard.")


def describe_policy(policy: Policy) -> dict[str, Any]:
    def told(rules: Rules) -> list[Rule]:
        hidden = policy.reads.deciding
        return [
            r for r in rules if r.allow or not r.matched or hidden(os.path.dirname(r.path)).allow
        ]

    visible = policy.settings.visible_values()
    return {
        "fields": {name: getattr(policy, name) for name in _FIELDS},
        "settings": {key: value for key, value in visible.items() if key.startswith(_NEEDED)},
        "profile_text": policy.settings.profile_text if "sandbox_profile_file" in visible else "",
        "reads": told(policy.reads),
        "writes": told(policy.writes),
    }


def policy_in_force() -> Policy:
    """Fetches the Policy of the enclosing run."""
    return from_description(ask_run(query="policy")["policy"])


def from_description(told: dict[str, Any]) -> Policy:
    settings = Settings(told["fields"]["workspace"], (), told["profile_text"])
    settings.values |= told["settings"]
    reads, writes = (Rules(Rule(*rule) for rule in told[name]) for name in ("reads", "writes"))
    return Policy(settings, environment={}, reads=reads, writes=writes, **told["fields"])


def for_seatbelt(policy: Policy) -> Policy:
    """Converts a Linux Policy to the one that a Mac would have, without reading the disk again."""
    if policy.system == "darwin" or not policy.sandboxed:
        return policy
    first, *writes = (r._replace(matched=False) if r.allow else r for r in policy.writes)
    if policy.settings.custom_profile:
        # Its own text holds these.
        writes = [rule for rule in writes if not rule.source.startswith("the custom profile")]
    else:
        writes[:0] = (Rule(True, path, TEMPORARY) for path in MAC_SCRATCH)
    return policy._replace(
        system="darwin",
        reads=Rules(rule for rule in policy.reads if not rule.private),
        writes=Rules([first, *writes]),
        network=policy.settings["network.mode"],
    )
