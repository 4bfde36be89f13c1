"""The entries of guard.allowed_commands that would spare a line its review."""

from collections.abc import Sequence

from enclave_tui.blocked.suggestion_paths import with_values
from enclave_tui.decision.grants import Grant
from enclave_tui.guard.parts import parts_of
from enclave_tui.guard.rules import entry_for
from enclave_tui.guard.ruling import Guard
from enclave_tui.guard.syntax import commands_in
from enclave_tui.policy.policy import Policy

ALLOWED_COMMANDS = "guard.allowed_commands"
# Each entry is tried, and a line with more is no routine to allow for good.
_MAX_ENTRIES = 20


def verdict_on(
    policy: Policy, line: str, folder: str, grants: Sequence[Grant], entries: Sequence[str] = ()
) -> str:
    """With review on, whatever the preset is now, and with these entries added."""
    values: dict[str, object] = {"guard.mode": "on", ALLOWED_COMMANDS: tuple(entries)}
    guard = Guard(policy._replace(settings=with_values(policy.settings, values)))
    return guard.rule_line(line, folder, grants).decision.verdict


def entries_for(policy: Policy, line: str, folder: str, grants: Sequence[Grant]) -> list[str]:
    """None that it can do without; none at all when entries can't allow the line."""
    commands = (part.command for part in parts_of(commands_in(line)) if not part.command.guessed)
    entries = list(dict.fromkeys(filter(None, (entry_for(each.argv) for each in commands))))
    if len(entries) > _MAX_ENTRIES or verdict_on(policy, line, folder, grants, entries) != "allow":
        return []
    for entry in entries[::-1]:
        others = [each for each in entries if each != entry]
        if verdict_on(policy, line, folder, grants, others) == "allow":
            entries = others
    return entries
