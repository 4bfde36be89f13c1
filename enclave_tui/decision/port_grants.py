"""Checks and stores a grant of a port."""

from enclave_tui.base.errors import EnclaveError
from enclave_tui.decision.allowing import sandboxed_policy
from enclave_tui.decision.grants import GrantStore, new_grant
from enclave_tui.decision.port import Port
from enclave_tui.decision.subject import require_confirmation
from enclave_tui.policy.build import build_policy
from enclave_tui.settings.port_grants import with_ports
from enclave_tui.settings.settings import Settings


def settings_with(settings: Settings, wanted: Port) -> Settings:
    """Return the settings with this port open. Raises if no grant can open it."""
    if wanted.port in settings["network.publish_ports"]:
        raise EnclaveError(
            f"Port {wanted.port} is in network.publish_ports, so it leads into the sandbox."
        )
    widened = with_ports(settings, [wanted.port])
    if settings.custom_profile:
        # This raises if the profile denies the port.
        build_policy(widened)
    return widened


def save_port(workspace: str, wanted: Port, *, confirmed: bool) -> None:
    require_confirmation(wanted.danger, confirmed)
    settings_with(sandboxed_policy(workspace).settings, wanted)
    GrantStore(workspace).add(new_grant("always", wanted))
