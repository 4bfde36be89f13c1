"""The settings that would open a path. Each is tried on a Policy before it is offered."""

import os
from collections.abc import Sequence
from itertools import takewhile

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_within
from enclave_tui.base.text import short_path
from enclave_tui.policy.build import build_policy
from enclave_tui.policy.hazards import START_UP
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access, Rule
from enclave_tui.policy.widening import (
    DEFAULTS,
    danger_of,
    refuse_links,
    refuse_system_and_home,
    widened,
)
from enclave_tui.settings.globs import escape_glob, has_glob
from enclave_tui.settings.settings import Layer, Settings

ALLOW_WRITE, ALLOW_READ = "filesystem.allow_write", "filesystem.allow_read"
_OPENNESS = {Access.HIDDEN: 0, Access.PRIVATE: 0, Access.READ: 1, Access.WRITE: 2}


def with_values(settings: Settings, values: dict[str, object]) -> Settings:
    layers = [*settings.layers, Layer("flags", "", values)]
    return Settings(settings.workspace, layers, settings.profile_text)


def is_open(policy: Policy, operation: str, path: str) -> bool:
    return _OPENNESS[policy.access(path)] >= (2 if operation == "write" else 1)


def literal_path(path: str) -> str:
    """Spells a path for a setting, escaping it from the first name with a glob character on."""
    home = locations.home()
    names = (f"~{path[len(home) :]}" if is_within(path, home) else path).split("/")
    plain = list(takewhile(lambda name: not has_glob(name), names))
    return "/".join([*plain, *map(escape_glob, names[len(plain) :])])


def opening(
    policy: Policy, command: Sequence[str], operation: str, path: str
) -> tuple[list[str], str]:
    """Returns the keys to add the path to, and the danger in that.

    Raises EnclaveError if none serve.
    """
    stores = (locations.state_folder(), locations.config_folder())
    refuse_links(path)
    refuse_system_and_home(path)
    if any(is_within(path, store) for store in stores):
        raise EnclaveError("This is never opened.")
    access, rule = policy.explain(path)
    hidden_on_purpose = not _OPENNESS[access] and rule.source not in DEFAULTS
    if operation == "write":
        keys = [ALLOW_WRITE, ALLOW_READ] if hidden_on_purpose else [ALLOW_WRITE]
        # A grant keeps more back than a setting does, such as a shell's start-up files.
        danger, intended = danger_of(policy, path), widened(policy, path)
    else:
        keys, intended = [ALLOW_READ], policy
        danger = f"It is hidden as {rule.source}." if hidden_on_purpose else ""
    added = with_values(policy.settings, dict.fromkeys(keys, (literal_path(path),)))
    trial = build_policy(added, command)
    if not is_open(trial, operation, path):
        raise EnclaveError("Another rule wins.")
    if not danger and (lifted := _uncovered(intended, trial, path)):
        danger = f"It would also open {short_path(lifted.target)} ({lifted.source})."
    return keys, danger


def _uncovered(intended: Policy, trial: Policy, path: str) -> Rule | None:
    """Returns a denial inside the path that the trial lifts as a side effect."""
    # A folder that isn't there yet holds no project whose hooks would need protecting.
    writes = [rule for rule in intended.writes if os.path.isdir(path) or rule.source == START_UP]
    for operation, rules in (("read", list(intended.reads)), ("write", writes)):
        for rule in rules:
            if rule.allow or rule.pattern or rule.source in DEFAULTS:
                continue
            is_opened = is_within(rule.path, path) and is_open(trial, operation, rule.path)
            if is_opened and not is_open(intended, operation, rule.path):
                return rule
    return None
