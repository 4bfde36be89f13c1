"""The decision: one order of precedence for unboxexec, the proxy, the guard and `why`."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from enclave_tui.base.text import visible
from enclave_tui.decision.grants import Grant
from enclave_tui.decision.request import HostCommand
from enclave_tui.policy.policy import Policy


class Decision(NamedTuple):
    verdict: Literal["allow", "deny", "ask", "unknown"]
    reason: str
    # How to get an allow instead.
    fix: str = ""
    # rule, grant or judge
    by: str = "rule"


def decide(
    denied: Decision | None, grant: Grant | None, allowed: Decision | None, otherwise: Decision
) -> Decision:
    """A deny rule beats a grant, and a grant comes before an allow rule."""
    granted = grant and Decision("allow", f"grant {grant.id}", by="grant")
    return denied or granted or allowed or otherwise


def decide_command(policy: Policy, grants: Iterable[Grant], command: HostCommand) -> Decision:
    denied = None
    if policy.settings["guard.denied_commands"]:
        from enclave_tui.guard.rules import denial

        # Also by its real name, so that a link can't dodge a rule.
        spellings = (command.argv, [command.program, *command.argv[1:]])
        denied = next(filter(None, (denial(policy.settings, argv) for argv in spellings)), None)
    grant = next((grant for grant in grants if grant.covers(command)), None)
    return decide(denied, grant, None, _by_patterns(policy, command))


def _by_patterns(policy: Policy, command: HostCommand) -> Decision:
    if not policy.sandboxed:
        return Decision("allow", "this run is on the host already")
    pattern = None
    if patterns := policy.settings["unboxexec_allowed_commands"]:
        # Not before: RE2 would add 2 MB to every run that a panel watches.
        from enclave_tui.settings.patterns import first_match

        pattern = first_match(patterns, command.argv)
    if pattern is None:
        fix = "add a pattern that matches it from the start to unboxexec_allowed_commands"
        return Decision("ask", "matches no rule", fix)
    unlisted = sorted(command.env.keys() - set(policy.settings["unboxexec_allowed_env"]))
    if unlisted:
        names = visible(", ".join(unlisted)[:80])
        return Decision("ask", f"sets {names}", f"add {names} to unboxexec_allowed_env")
    if command.digest:
        fix = "name a program outside what the sandbox can write, or answer it with always"
        return Decision("ask", "the sandbox can change this program", fix)
    return Decision("allow", f"matches {visible(pattern)} in unboxexec_allowed_commands")
