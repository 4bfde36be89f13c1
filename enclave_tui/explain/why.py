"""Answers "may it do this?" from a Policy or from a Seatbelt profile."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import urlsplit

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_within, programs_named, real_path
from enclave_tui.base.text import did_you_mean, quoted, short_path
from enclave_tui.credentials.summary import credentials_at
from enclave_tui.decision.connection import decide_connection, decide_direct
from enclave_tui.decision.decision import Decision
from enclave_tui.decision.grants import Grant, GrantStore
from enclave_tui.explain.why_path import explain_path
from enclave_tui.guard.host_command import decide_command, resolve_command
from enclave_tui.policy.policy import Policy
from enclave_tui.process.loopback import LOCALHOST
from enclave_tui.protocol.query_client import ask_run
from enclave_tui.sandbox.backends import has_own_loopback
from enclave_tui.sbpl import vocabulary
from enclave_tui.sbpl.decide import Decider, Verdict
from enclave_tui.settings.port_grants import with_ports

# Each plain question, and the Seatbelt operation that stands for it.
PLAIN_OPERATIONS = {
    "read": "file-read-data",
    "write": "file-write-data",
    "connect": "network-outbound",
    "run": "process-exec",
}
OPERATIONS = (*PLAIN_OPERATIONS, *vocabulary.OPERATIONS, *vocabulary.OPERATION_ALIASES)
MAX_TARGET = 100_000
_EXAMPLES = {"read": "~/.ssh", "write": "~/notes", "connect": "example.com", "run": "gh pr view"}
_PORTS = {"http": 80, "ws": 80, "ssh": 22, "git": 9418, "ftp": 21}


def check_question(operation: str, target: str) -> None:
    if operation not in OPERATIONS:
        raise EnclaveError(
            f"{quoted(operation[:80])} is not read, write, connect, run or a Seatbelt operation. "
            + did_you_mean(operation, OPERATIONS)
        )
    if operation in PLAIN_OPERATIONS and not target.strip():
        raise EnclaveError(f"Say what to {operation}, as in: {operation} {_EXAMPLES[operation]}")
    if len(target) > MAX_TARGET or "\0" in target:
        raise EnclaveError(f"A target holds at most {MAX_TARGET:,} characters, and no NUL.")


def command_words(words: Sequence[str]) -> list[str]:
    """Take several words as they are, or split one line as a shell would."""
    try:
        argv = list(words) if len(words) > 1 else shlex.split(words[0])
    except ValueError as error:
        raise EnclaveError(f"Can't split that command into words: {error}.") from None
    if not argv or not argv[0]:
        raise EnclaveError("The command has no name. Start it with a program.")
    return argv


def ask_policy(
    policy: Policy, operation: str, target: str, folder: str, *, inside: bool = False
) -> Verdict:
    """Answer read, write or connect. `inside` says that we are in the policy's sandbox."""
    address = _address(target) if operation == "connect" else ""
    if not policy.sandboxed:
        return Verdict("allow", "sandbox.enabled = false, so the command runs on the host", None)
    if address:
        return _explain_address(policy, address, inside=inside)
    if operation == "connect":
        return _explain_socket(policy, resolved(operation, target, folder))
    path = os.path.join(folder, os.path.expanduser(target))
    return explain_path(policy, path, writing=operation == "write", inside=inside)


def explained(decision: Decision, asked: str = "a panel asks you") -> Verdict:
    verdict, reason, fix, _ = decision
    if verdict == "ask":
        reason += f", so {asked}, and with none attached it is refused"
    return Verdict(verdict, f"{reason}. To allow it, {fix}" if fix else reason, None)


def ask_command(policy: Policy, grants: Iterable[Grant], argv: list[str], folder: str) -> Verdict:
    """Say what `enclave unboxexec` would do with a command."""
    try:
        command = resolve_command(policy, argv, folder, {}, 0)
    except EnclaveError as problem:
        return Verdict("deny", f"it can't run on the host: {problem}", None)
    verdict, reason, _ = explained(decide_command(policy, grants, command))
    return Verdict(verdict, f"on the host, through unboxexec: {reason}", None)


def is_proxied(policy: Policy, operation: str, target: str) -> bool:
    """Say whether the proxy decides a question, whatever the profile."""
    return operation == "connect" and policy.network == "allowlist" and bool(_address(target))


def resolved(operation: str, target: str, folder: str) -> str:
    """Return the real path that a question is about. An address stays as it is."""
    if operation == "connect" and _address(target):
        return target
    return real_path(os.path.join(folder, os.path.expanduser(target.removeprefix("unix:"))))


def for_profile(
    parameters: Mapping[str, str], operation: str, target: str, folder: str
) -> tuple[str, str]:
    """Put a question in Seatbelt's terms. No link is followed: it may be about another machine."""
    if operation == "connect":
        target = _address(target) or _absolute(target.removeprefix("unix:"), parameters, folder)
    elif operation == "run":
        target = _program(command_words([target])[0])
    operation = PLAIN_OPERATIONS.get(operation, operation)
    takes_path = operation.startswith(("file", "process-exec"))
    is_number = operation == "file-ioctl" and target.isdecimal()
    if target and not is_number and (takes_path or target.startswith("~/")):
        target = _absolute(target, parameters, folder)
    return operation, target


def ask_profile(decider: Decider, operation: str, target: str) -> Verdict:
    try:
        return decider.decide(operation, target)
    except ValueError as error:
        raise EnclaveError(f"{error}.") from None


def _absolute(path: str, parameters: Mapping[str, str], folder: str) -> str:
    if path == "~" or path.startswith("~/"):
        path = parameters["HOME"] + path[1:]
    return os.path.join(folder, path)


def _program(name: str) -> str:
    if "/" in name:
        return name
    if found := next(programs_named(name), None):
        return real_path(found)
    raise EnclaveError(f"{quoted(name[:300])} is not on the PATH. Give its full path.")


def _address(target: str) -> str:
    """Return the target as tcp:HOST:PORT or udp:HOST:PORT, or nothing for a socket's path."""
    if target.startswith(("/", "~", "./", "../", "unix:")):
        return ""
    protocol, _, rest = target.partition(":")
    if protocol not in ("tcp", "udp"):
        protocol, rest = "tcp", target
    if rest.count(":") > 1 and not set(rest) & set("[/@"):
        rest = f"[{rest}]"
    try:
        url = urlsplit(rest if "//" in rest else f"//{rest}")
        host, port = url.hostname, url.port or _PORTS.get(url.scheme, 443)
    except ValueError:
        host = None
    if not host or any(character.isspace() for character in host):
        raise EnclaveError(
            f"{quoted(target[:300])} is not an address. Write a host, HOST:PORT, a URL or a "
            "socket's path."
        )
    return f"{protocol}:{host}:{port}"


def _explain_address(policy: Policy, address: str, *, inside: bool) -> Verdict:
    for error in policy.settings.unenforced():
        raise error
    protocol, _, rest = address.partition(":")
    host, _, port = rest.rpartition(":")
    if not inside:
        granted = GrantStore(policy.workspace).ports()
        policy = policy._replace(settings=with_ports(policy.settings, granted))
    decision = decide_direct(policy, protocol, host, int(port))
    verdict, reason, _ = explained(decision or _by_proxy(policy, host, int(port), inside=inside))
    if host in LOCALHOST and has_own_loopback(policy) and not (decision and verdict == "allow"):
        reason += ". Only servers started in the same sandbox are on its localhost"
    if verdict != "deny" and not (inside or decision):
        reason = ". ".join([reason, *credentials_at(policy, host, int(port))])
    return Verdict(verdict, reason, None)


def _by_proxy(policy: Policy, host: str, port: int, *, inside: bool) -> Decision:
    if inside:
        return Decision(*ask_run(query="connect", host=host, port=port)["decision"])
    return decide_connection(policy, GrantStore(policy.workspace).all(), host, port)


def _explain_socket(policy: Policy, path: str) -> Verdict:
    if is_within(path, policy.run_folder):
        return Verdict("allow", f"{short_path(path)} is in this run's own folder", None)
    if any(is_within(path, listed) for listed in policy.sockets):
        return Verdict("allow", f"{short_path(path)} is in network.unix_sockets", None)
    also = " and allow it in the custom profile" if policy.settings.custom_profile else ""
    reason = (
        "the host's sockets are out of reach. "
        f"To allow it, add {short_path(path)} to network.unix_sockets{also}"
    )
    return Verdict("deny", reason, None)
