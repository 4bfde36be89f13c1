"""The decision: one order of precedence for unboxexec, writes, the proxy, the guard and `why`."""

from typing import Literal, NamedTuple

from enclave_tui.decision.grants import Grant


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
    """Picks the decision that holds: a deny rule, or else a grant, or else an allow rule."""
    return denied or (grant and by_grant(grant)) or allowed or otherwise


def by_grant(grant: Grant) -> Decision:
    return Decision("allow", f"grant {grant.id}", by="grant")
