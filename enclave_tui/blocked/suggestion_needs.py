"""What a run needed and wasn't simply given, as its log tells."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from enclave_tui.base.paths import is_within
from enclave_tui.blocked.refusal import MORE, Refusal
from enclave_tui.decision.port import Port, port_in
from enclave_tui.protocol.log import Entry
from enclave_tui.settings.domains import BadHost, entry_for, parse_target

# Why something is left out. Each reads on from a number.
NOISE, DENIED, ALLOWED = "harmless", "that you denied", "allowed by now"
REMEMBERED = "that you answered with always"
NO_SETTING, TOO_MANY = "that no setting would allow", "past the limit of this list"


class Need(NamedTuple):
    # write, read, network, port, unboxexec or command
    kind: str
    # A real path, an entry for a domain, or a command's words.
    subject: Any
    # Whether the user has allowed it, once or for the run.
    approved: bool
    details: dict[str, Any]


def needs_of(entries: Iterable[Entry], left_out: Counter[str]) -> list[Need]:
    """Lists a run's needs as they came up. Of the user's answers to one, the last counts."""
    needs: dict[tuple[str, Any], Need] = {}
    denied: dict[tuple[str, Any], None] = {}
    rows: dict[int, Refusal] = {}
    for entry in entries:
        if entry.event in ("refused", "cleared") and entry.data and "target" in entry.data:
            row = Refusal.from_dict(entry.data)
            rows[row.id] = row
        elif entry.by in ("user", "time-out", "nobody") and (need := _asked_for(entry)):
            key = need.kind, need.subject
            if entry.by != "user":
                needs.setdefault(key, need)
            elif entry.event == "denied":
                denied[key], needs[key] = None, need
            else:
                denied.pop(key, None)
                needs[key] = need
    for row in rows.values():
        if row.noise:
            left_out[NOISE] += 1
        elif row.state != "gone" and (need := _refused(row)):
            needs.setdefault((need.kind, need.subject), need)
    denied_paths = [path for kind, path in denied if kind == "write"]
    wanted = [
        need
        for key, need in needs.items()
        if key not in denied and not _reaches_into(need, denied_paths)
    ]
    left_out[DENIED] += len(needs) - len(wanted)
    return wanted


def _reaches_into(need: Need, denied_paths: list[str]) -> bool:
    return need.kind == "write" and any(
        is_within(path, need.subject) or (is_within(need.subject, path) and not need.approved)
        for path in denied_paths
    )


def _asked_for(entry: Entry) -> Need | None:
    match entry.kind, entry.data:
        case "write" | "read", {"path": str(path)}:
            subject: Any = path
        case "port", {"port": int() | None as port}:
            subject = Port(port).address
        case "network", {"host": str(host), "port": int() | None as port}:
            subject = str(entry_for(host, port)) if port else host
        case "unboxexec" | "command", {"argv": [_, *_] as argv}:
            subject = tuple(argv)
        case "command", {"line": str(line)}:
            subject = line
        case _:
            return None
    return Need(entry.kind, subject, entry.event == "allowed", entry.data or {})


def _refused(row: Refusal) -> Need | None:
    if row.operation in (MORE, "start"):
        return None
    if row.operation != "connect":
        return Need(row.operation, row.proposal or row.target, False, row._asdict())
    if port_in(row.proposal):
        return Need("port", row.proposal, False, {})
    try:
        host, port = parse_target(row.target)
    except BadHost:
        return None
    return Need("network", str(entry_for(host, port)) if port else host, False, {})
