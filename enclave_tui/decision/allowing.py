"""Decides on writes, and stores the grants that the user makes with no request."""

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path
from enclave_tui.decision.connection import entry_refusal
from enclave_tui.decision.decision import Decision, decide
from enclave_tui.decision.grants import GrantStore, new_grant
from enclave_tui.decision.kinds import Connection, Write
from enclave_tui.decision.subject import require_confirmation
from enclave_tui.policy.build import build_policy
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access
from enclave_tui.policy.widening import danger_of, lifted_by_grant, refuse_if_uncreatable
from enclave_tui.settings.domains import parse_entry
from enclave_tui.settings.scopes import Selection, load_settings


def decide_write(policy: Policy, path: str) -> Decision:
    """Decide by the rules alone, which hold the grants too, so that a sandbox may be told."""
    access, rule = policy.explain(path)
    denied = None
    try:
        lifted_by_grant(policy, path)
    except EnclaveError as refusal:
        denied = None if access is Access.WRITE else Decision("deny", str(refusal))
    allowed = Decision("allow", rule.source) if access is Access.WRITE else None
    fix = f"have `enclave allow --write {short_path(path)}` run outside"
    return decide(denied, None, allowed, Decision("ask", rule.source, fix))


def confirmed_write(policy: Policy, path: str, confirmed: bool) -> Write:
    """Check that a path can be granted, and that the user has accepted any danger."""
    require_confirmation(danger := danger_of(policy, path), confirmed)
    refuse_if_uncreatable(path)
    return Write(path, danger)


def sandboxed_policy(workspace: str) -> Policy:
    """Build a Policy with the sandbox on, since a grant outlives the choice of preset."""
    settings = load_settings(Selection(workspace, ignore_untrusted=True))
    settings.values["sandbox.enabled"] = True
    return build_policy(settings)


def save_write(workspace: str, path: str, *, confirmed: bool) -> None:
    write = confirmed_write(sandboxed_policy(workspace), path, confirmed)
    GrantStore(workspace).add(new_grant("always", write))


def save_domain(workspace: str, text: str) -> None:
    entry = parse_entry(text)
    if refusal := entry_refusal(sandboxed_policy(workspace), entry):
        raise EnclaveError(refusal)
    GrantStore(workspace).add(new_grant("always", Connection(*entry)))
