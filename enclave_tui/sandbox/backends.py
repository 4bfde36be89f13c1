"""Chooses the back end. It goes by the Policy, so that Linux can preview macOS."""

from enclave_tui.policy.policy import Policy
from enclave_tui.sandbox.availability import Unavailable
from enclave_tui.sandbox.backend import Backend


def backend_for(policy: Policy) -> Backend:
    if not policy.sandboxed:
        return Backend()
    if policy.system == "darwin":
        from enclave_tui.sandbox.macos.backend import Seatbelt

        return Seatbelt()
    if policy.system != "linux":
        raise Unavailable(f"There is no sandbox for {policy.system}.", "use Linux or macOS")
    from enclave_tui.sandbox.linux.backend import Bubblewrap

    return Bubblewrap()


def has_own_loopback(policy: Policy) -> bool:
    """Say whether the command's localhost is another one than the host's."""
    return policy.network != "open" and backend_for(policy).has_network_namespace
