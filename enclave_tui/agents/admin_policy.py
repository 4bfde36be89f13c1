"""Stops a launch in which an agent would silently drop its administrator's policy."""

import os

from enclave_tui.base import data
from enclave_tui.base.errors import EnclaveError
from enclave_tui.policy.needs import expand
from enclave_tui.policy.policy import Policy

CONSENT = "agents_without_admin_policy"


def check_admin_policies(policy: Policy) -> list[str]:
    """Returns a note for each policy that the user has agreed to do without, or raises.

    Some agents obey only files that root owns. A user namespace can show no owner but its user.
    """
    if not (policy.has_mounts and os.getuid()):
        return []
    notes = []
    for name in policy.agents:
        entries = data.words(data.agents()[name].get("admin_policy", ""))
        paths = (path for entry in entries for path in expand(entry))
        if not (path := next(filter(_holds_policy, paths), "")):
            continue
        loss = f"{name} ignores your administrator's policy in {path} inside a sandbox"
        if name not in policy.settings[CONSENT]:
            raise EnclaveError(
                f"{loss}, where root's files seem to be nobody's.\n"
                f'Fix: if your administrator agrees, set {CONSENT} = ["{name}"] in your own '
                "settings, or else choose a preset that runs on the host"
            )
        notes.append(f"{loss}, as {CONSENT} allows.")
    return notes


def _holds_policy(path: str) -> bool:
    return bool(os.listdir(path)) if os.access(f"{path}/.", os.R_OK) else os.path.exists(path)
