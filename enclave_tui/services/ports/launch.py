"""Takes ports on the host's loopback. A launch calls it, so it imports little."""

import _socket
import errno

from enclave_tui.base.errors import EnclaveError
from enclave_tui.policy.policy import Policy
from enclave_tui.process.loopback import LOOPBACK, listen_on_localhost
from enclave_tui.sandbox.backends import has_own_loopback


def host_listeners(policy: Policy) -> list[tuple[int, int]]:
    """Return a listening descriptor and its port for each address of network.publish_ports."""
    ports = dict.fromkeys(policy.settings["network.publish_ports"])
    try:
        if has_own_loopback(policy):
            return [(each, port) for port in ports for each in listen_on_host(policy, port)]
        if policy.sandboxed and policy.network != "open":
            # Seatbelt lets the sandbox connect to these, whoever listens there.
            for port in ports:
                if port not in policy.settings["network.host_ports"] and _answers(port):
                    raise EnclaveError(_busy(port))
    except EnclaveError as error:
        raise EnclaveError(f"network.publish_ports: {error}") from None
    return []


def listen_on_host(policy: Policy, port: int) -> list[int]:
    if port in policy.settings["network.host_ports"]:
        raise EnclaveError(
            f"Port {port} is in network.host_ports too, so it would lead back to itself. "
            "Keep it in one list."
        )
    if port == policy.proxy_port and policy.network == "allowlist":
        raise EnclaveError(f"Inside, port {port} is enclave's own proxy. Use another port.")
    try:
        return listen_on_localhost(port)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise EnclaveError(_busy(port)) from None
        fix = " Use a port from 1024 up." if error.errno == errno.EACCES else ""
        raise EnclaveError(f"Can't publish port {port}: {error.strerror}.{fix}") from None


def _busy(port: int) -> str:
    return (
        f"Port {port} is in use on the host. Stop what has it (`lsof -i :{port}` names it), "
        "or use another port."
    )


def _answers(port: int) -> bool:
    """Tells whether a server has the port. On a Mac a bind can succeed beside one on 0.0.0.0."""
    for family, address in LOOPBACK.items():
        caller = _socket.socket(family)
        caller.settimeout(1)
        try:
            if caller.connect_ex((address, port)) == 0:
                return True
        finally:
            caller.close()
    return False
