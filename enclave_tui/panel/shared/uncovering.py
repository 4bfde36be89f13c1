"""Finds the secrets that new settings would show, so that saving them takes a confirmation."""

from contextlib import suppress

from enclave_tui.base.errors import EnclaveError
from enclave_tui.panel.shared.policy_words import OPENING_KEYS
from enclave_tui.policy.build import build_policy
from enclave_tui.policy.hazards import Hazards
from enclave_tui.policy.home.reading import read_danger
from enclave_tui.settings.settings import Layer, Settings

_MOST_LISTED = 10


def uncovered_secrets(before: Settings, after: Settings) -> list[str]:
    """Describe each danger that a grant of the newly shown paths would warn of. This blocks."""
    if all(set(after[key]) <= set(before[key]) for key in OPENING_KEYS):
        return []
    # What is saved now also holds when a later run has a sandbox.
    sandboxed = Layer("flags", "", {"sandbox.enabled": True})
    try:
        old, new = (
            build_policy(Settings(each.workspace, [*each.layers, sandboxed], each.profile_text))
            for each in (before, after)
        )
    except EnclaveError:
        return ["These settings can't be checked for secrets, since no sandbox starts with them."]
    named = {rule.path for rule in new.reads if rule.allow and rule.source in OPENING_KEYS}
    hazards, dangers = Hazards(old), set()
    for path in named:
        if new.reads.deciding(path).allow:
            # It raises for what only the user's own denials hid.
            with suppress(EnclaveError):
                dangers.add(read_danger(old, path, hazards))
    if old.home in named and not old.reads.deciding(old.home).allow:
        dangers.add("Your home folder has start-up files and projects, which often hold tokens.")
    found = sorted(dangers - {""})
    rest = len(found) - _MOST_LISTED
    return found[:_MOST_LISTED] + ([f"There are {rest:,} more."] if rest > 0 else [])
