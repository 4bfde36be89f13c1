"""What the preview says: the network and the review in words, then the back end's own text."""

from collections.abc import Iterator

from enclave_tui.decision.grants import GrantStore
from enclave_tui.panel.shared.policy_words import Fact, network_facts, review_facts
from enclave_tui.policy.policy import Policy
from enclave_tui.sandbox.linux import bubblewrap
from enclave_tui.sandbox.macos import seatbelt

_MARKS = {"plain": "  ", "refusal": "✗ ", "warning": "! "}
_ON_HOST = Fact("none: the command runs on the host, and can do all that you can", "warning")


def preview_text(policy: Policy) -> tuple[str, str]:
    """The words, and the code that follows them."""
    grants = GrantStore(policy.workspace).all()
    lines = [
        *_section("Sandbox", [] if policy.sandboxed else [_ON_HOST]),
        *_section("Network", list(network_facts(policy, grants))),
        *_section("Review", list(review_facts(policy, grants))),
    ]
    if not policy.sandboxed:
        return "\n".join(lines), ""
    if policy.system == "darwin":
        return "\n".join([*lines, "Seatbelt profile"]), seatbelt.profile(policy)
    return "\n".join([*lines, "bubblewrap arguments"]), bubblewrap.preview(policy)


def _section(heading: str, facts: list[Fact]) -> Iterator[str]:
    if facts:
        yield from (heading, *(_MARKS[fact.tone] + fact.text for fact in facts), "")
