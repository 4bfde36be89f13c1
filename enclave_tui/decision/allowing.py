"""Decides on reads and writes, and stores the grants that the user makes with no request."""

import os

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import resolve
from enclave_tui.base.text import short_path
from enclave_tui.decision.connection import entry_refusal
from enclave_tui.decision.decision import Decision, decide
from enclave_tui.decision.grants import GrantStore, new_grant
from enclave_tui.decision.kinds import Connection, Read, Write
from enclave_tui.decision.subject import require_confirmation
from enclave_tui.policy.build import build_policy
from enclave_tui.policy.home.reading import read_danger, target_of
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


def decide_read(policy: Policy, path: str) -> Decision:
    """Decide by the rules alone, so that a sandbox learns nothing of what is hidden."""
    rule, denied = policy.reads.deciding(path), None
    try:
        lifted_by_grant(policy, path, writing=False)
    except EnclaveError as refusal:
        denied = None if rule.allow else Decision("deny", str(refusal))
    allowed = Decision("allow", rule.source) if rule.allow else None
    fix = f"have `enclave allow --read {short_path(path)}` run outside"
    return decide(denied, None, allowed, Decision("ask", rule.source, fix))


def read_of(policy: Policy, path: str) -> Read:
    """Resolve a path into what showing it would show. Raises if no grant can."""
    real = target_of(policy, path)
    return Read(real, read_danger(policy, path), path if resolve(path)[1] else "")


def confirmed_read(policy: Policy, path: str, confirmed: bool) -> Read:
    """Check that a path can be shown, and that the user has accepted any danger."""
    read = read_of(policy, path)
    if not os.path.exists(read.path):
        raise EnclaveError(f"{short_path(path)} isn't there. Check its name.")
    require_confirmation(read.danger, confirmed)
    return read


def sandboxed_policy(workspace: str) -> Policy:
    """Build a Policy with the sandbox on, since a grant outlives the choice of preset."""
    settings = load_settings(Selection(workspace, ignore_untrusted=True))
    settings.values["sandbox.enabled"] = True
    return build_policy(settings)


def save_path(workspace: str, kind: str, path: str, *, confirmed: bool) -> None:
    check = confirmed_read if kind == "read" else confirmed_write
    subject = check(sandboxed_policy(workspace), path, confirmed)
    GrantStore(workspace).add(new_grant("always", subject))


def save_domain(workspace: str, text: str) -> None:
    entry = parse_entry(text)
    if refusal := entry_refusal(sandboxed_policy(workspace), entry):
        raise EnclaveError(refusal)
    GrantStore(workspace).add(new_grant("always", Connection(*entry)))
