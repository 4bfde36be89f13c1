"""Grants that the user makes unasked, which need no live run."""

from enclave_tui.base.errors import EnclaveError
from enclave_tui.decision.connection import entry_refusal
from enclave_tui.decision.grants import GrantStore, new_grant
from enclave_tui.policy.build import build_policy
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.widening import danger_of, refuse_if_uncreatable
from enclave_tui.settings.domains import parse_entry
from enclave_tui.settings.scopes import Selection, load_settings


def confirm(policy: Policy, path: str, confirmed: bool) -> str:
    """Returns the danger that the user has accepted, if any."""
    if (danger := danger_of(policy, path)) and not confirmed:
        raise EnclaveError(f"{danger} If you mean to allow that, add --danger.")
    refuse_if_uncreatable(path)
    return danger


def sandboxed_policy(workspace: str) -> Policy:
    """Whatever the preset, because a grant outlives that choice."""
    settings = load_settings(Selection(workspace, ignore_untrusted=True))
    settings.values["sandbox.enabled"] = True
    return build_policy(settings)


def save_write(workspace: str, path: str, *, confirmed: bool) -> None:
    store_write(workspace, path, confirm(sandboxed_policy(workspace), path, confirmed))


def store_write(workspace: str, path: str, danger: str) -> None:
    """One grant for a path. A run that can write it already sees no danger, and must keep it."""
    store = GrantStore(workspace)
    earlier = [
        each for each in store.all() if each.kind == "write" and each.details["path"] == path
    ]
    if earlier and (not danger or earlier[-1].details.get("danger")):
        return
    store.add(new_grant("always", "write", {"path": path, "danger": danger}))
    for each in earlier:
        store.revoke(each.id)


def save_domain(workspace: str, text: str) -> None:
    entry = parse_entry(text)
    if refusal := entry_refusal(sandboxed_policy(workspace), entry):
        raise EnclaveError(refusal)
    GrantStore(workspace).add(new_grant("always", "network", entry._asdict()))
