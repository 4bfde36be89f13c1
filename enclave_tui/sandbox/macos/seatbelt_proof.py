"""Checks, before a launch, that what we add to a custom profile really wins over it."""

from collections.abc import Iterator, Sequence
from itertools import count

from enclave_tui.base.paths import is_within
from enclave_tui.policy.custom_profile import evaluated, profile_error
from enclave_tui.policy.policy import Policy
from enclave_tui.sandbox.macos import seatbelt
from enclave_tui.sbpl.decide import Decider


def prove_boundary(policy: Policy, closed_ports: Sequence[int] = ()) -> None:
    decider = Decider(evaluated(policy, seatbelt.launched_profile(policy, closed_ports)))
    own_lines = policy.settings.custom_profile.count("\n") + 1
    closed = [("network-outbound", f"tcp:localhost:{port}") for port in closed_ports]
    for operation, target in (*_must_be_denied(policy), *closed):
        verdict = decider.decide(operation, target)
        if verdict.verdict != "deny":
            problem = (
                f"it could allow {operation} {target}, which the boundary forbids. Remove that."
            )
            line = verdict.line if verdict.line and verdict.line <= own_lines else None
            raise profile_error(policy.settings, problem, line)


def _must_be_denied(policy: Policy) -> Iterator[tuple[str, str]]:
    for rule in policy.reads.effective():
        if not rule.pattern and not policy.reads.deciding(inside := f"{rule.path}/any-name").allow:
            yield "file-read*", inside
    for rule in policy.writes.effective()[1:]:
        if not rule.allow and not rule.pattern:
            yield "file-write*", rule.path
    for operation in ("lsopen", "appleevent-send", "job-creation"):
        yield operation, ""
    # Either one gives away our own environment.
    yield "process-info-pidinfo", "others"
    yield "sysctl-read", "kern.procargs2"
    for number in seatbelt.WRITING_FCNTLS:
        yield "system-fcntl", str(number)
    for name in seatbelt.CLIPBOARD_SERVICES:
        yield "mach-lookup", name
    if not policy.sockets:
        yield "network-outbound", "/private/var/run/docker.sock"
    if policy.network != "open":
        yield from _ways_out(policy)


def _ways_out(policy: Policy) -> Iterator[tuple[str, str]]:
    listed = [policy.proxy_port, *seatbelt.listed_ports(policy)]
    unlisted = next(port for port in count(443) if port not in listed)
    if not policy.shares_loopback:
        yield "network-outbound", f"tcp:localhost:{unlisted}"
    for port in (unlisted, policy.proxy_port):
        yield "network-outbound", f"tcp:example.com:{port}"
    yield "network-outbound", "udp:example.com:53"
    if not any(is_within(seatbelt.DNS_SOCKET, path) for path in policy.sockets):
        yield "network-outbound", seatbelt.DNS_SOCKET
    for name in seatbelt.NETWORK_SERVICES:
        yield "mach-lookup", name
