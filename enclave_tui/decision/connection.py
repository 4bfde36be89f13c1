"""Whether a sandbox may connect to a host. The proxy and `enclave why` both ask here."""

from collections.abc import Container, Iterable
from functools import lru_cache

from enclave_tui.base import addresses, data
from enclave_tui.base.text import quoted
from enclave_tui.decision.decision import Decision, decide
from enclave_tui.decision.grants import Grant, of_kind
from enclave_tui.decision.kinds import Connection
from enclave_tui.policy.agents import is_telemetry
from enclave_tui.policy.policy import Policy
from enclave_tui.process.loopback import LOCALHOST
from enclave_tui.settings.domains import (
    DomainEntry,
    DomainList,
    entry_for,
    is_address,
    normal_host,
    parse_entry,
)
from enclave_tui.settings.settings import Settings


class _Lists:
    def __init__(self, settings: Settings, agents_own: tuple[str, ...]) -> None:
        defaults = settings["network.default_domains"] and data.load("builtin/domains")["allowed"]
        self.denied = DomainList(
            map(parse_entry, settings["network.denied_domains"]), every_port=True
        )
        self.allowed = {
            source: DomainList(map(parse_entry, entries))
            for source, entries in {
                "network.allowed_domains": settings["network.allowed_domains"],
                "the hosts of a credential": [
                    host for table in settings["credentials"].values() for host in table["hosts"]
                ],
                "the agent's own domains": agents_own,
                "the default domains": defaults or (),
            }.items()
        }


_cached_lists = lru_cache(maxsize=4)(_Lists)


def _lists(policy: Policy) -> _Lists:
    return _cached_lists(policy.settings, tuple(policy.domains))


def decide_connection(policy: Policy, grants: Iterable[Grant], host: str, port: int) -> Decision:
    """Decide on a host in any spelling, without resolving it. Raises BadHost if it is none."""
    host = normal_host(host)
    if decision := _by_mode(policy):
        return decision
    kind = addresses.special_kind(host, addresses.own_addresses()) if is_address(host) else ""
    otherwise = _not_listed(host, port, kind)
    if is_telemetry(policy.agents, host):
        otherwise = otherwise._replace(verdict="deny", reason=f"{host} is the agent's telemetry")
    elif host in data.load("builtin/domains")["quiet"]:
        otherwise = otherwise._replace(verdict="deny", reason=f"{host} is for Chromium's updates")

    def covering(entries: DomainList) -> DomainEntry | None:
        entry = entries.match(host, port)
        # Only its own entry opens such an address; * doesn't.
        return None if entry and kind and entry.host != host else entry

    granted = {each.entry: grant for grant, each in of_kind(grants, Connection)}
    entry = covering(DomainList(granted))
    allowed = (
        Decision("allow", f"matches {listed} in {source}")
        for source, entries in _lists(policy).allowed.items()
        if (listed := covering(entries))
    )
    if host in LOCALHOST and port in policy.settings["network.host_ports"]:
        otherwise = Decision("allow", f"port {port} is in network.host_ports")
    denied = _denial(policy, host, port) or _local_name(host, port)
    return decide(denied, granted[entry] if entry else None, next(allowed, None), otherwise)


def decide_direct(policy: Policy, protocol: str, host: str, port: int) -> Decision | None:
    """Decide on a connection that the proxy doesn't see. Returns None for one that it does."""
    is_lent = protocol == "tcp" and port in policy.settings["network.host_ports"]
    if is_lent and host in LOCALHOST and policy.network != "open":
        return Decision("allow", f"port {port} is in network.host_ports")
    if policy.shares_loopback and protocol == "tcp" and host in LOCALHOST:
        reason = 'network.loopback = "all" admits it, unless the host listens there at launch'
        return Decision("allow", reason)
    if policy.network == "allowlist" and protocol == "udp":
        return Decision("deny", "the proxy carries only TCP", 'set network.mode = "open"')
    return _by_mode(policy)


def _by_mode(policy: Policy) -> Decision | None:
    if not policy.sandboxed:
        return Decision("allow", "this run is on the host")
    if policy.network == "open":
        return Decision("allow", 'network.mode = "open" reaches every address')
    if policy.network == "allowlist":
        return None
    if policy.settings["network.mode"] == "none":
        return Decision("deny", 'network.mode = "none"', 'set network.mode = "allowlist" or "open"')
    reason = "the custom profile doesn't allow the whole network, so on Linux there is none"
    return Decision("deny", reason, "add (allow network*) to the profile")


def address_denial(
    policy: Policy, target: DomainEntry, address: str, own: Container[addresses.Address]
) -> Decision | None:
    """Say why an allowed name may not be reached at an address that it resolves to."""
    host, port = target.host, target.port or 0
    if kind := addresses.special_kind(address, own):
        return Decision("deny", f"{host} resolves to {address}, {kind}", _fix(address, port, kind))
    denied = _denial(policy, address, port)
    return denied and denied._replace(reason=f"{host} resolves to {address}; {denied.reason}")


def entry_refusal(policy: Policy, entry: DomainEntry) -> str:
    """Say why granting an entry would change nothing. It is empty if the grant would help."""
    port = entry.port or 443
    denied = _denial(policy, entry.host, port) or _local_name(entry.host, port)
    return f"{denied.reason}. To allow it, {denied.fix}." if denied else ""


def _denial(policy: Policy, host: str, port: int) -> Decision | None:
    carried = map(str, addresses.forms_of(host)[1:]) if is_address(host) else ()
    for form in (host, *carried):
        if entry := _lists(policy).denied.match(form, port):
            reason = f"{host} matches {entry} in network.denied_domains"
            return Decision("deny", reason, f"remove {entry} from network.denied_domains")
    return None


def _local_name(host: str, port: int) -> Decision | None:
    if host.rpartition(".")[2] != "localhost":
        return None
    return Decision("deny", f"{host} is a name for loopback", _host_port_fix(port))


def _not_listed(host: str, port: int, kind: str) -> Decision:
    if kind:
        return Decision("deny", f"{host} is {kind}", _fix(host, port, kind))
    entry = str(entry_for(host, port))
    fix = f"run `enclave allow --domain {quoted(entry)}`, or add it to network.allowed_domains"
    return Decision("ask", f"{entry} is not on the allow-list", fix)


def _fix(address: str, port: int, kind: str) -> str:
    if kind in ("a loopback address", "an unspecified address"):
        return _host_port_fix(port)
    return f"add {entry_for(address, port)} to network.allowed_domains and connect to that address"


def _host_port_fix(port: int) -> str:
    return (
        f"run `enclave allow --port {port}` or add it to network.host_ports, "
        f"and connect to localhost:{port} without the proxy"
    )
