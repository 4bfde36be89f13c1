"""Brings what the host has changed in an agent's JSON config into the sandbox's lasting copy.

Beside the copy lies an outline of the host's file as it last was, with a digest for each value.
So what was changed only in a sandbox stays, and nothing is ever copied back.
"""

import os
import stat

from enclave_tui.base import locations
from enclave_tui.base.fast_imports import Any
from enclave_tui.base.files import write_atomically
from enclave_tui.policy.policy import Policy

_MAX_BYTES = 64 << 20
# Deep enough to reach one project's one server, which is then taken whole.
_DEPTH = 4


def refresh_copies(policy: Policy) -> None:
    for copy, original in policy.copies.items():
        if copy.endswith(".json") and os.path.isfile(original):
            _refresh(copy, original)


def _refresh(copy: str, original: str) -> None:
    import json

    status, record = os.stat(original), f"{copy}.seen"
    stamp = [status.st_mtime_ns, status.st_size]
    if (seen := read_object(record) or {}).get("stamp") == stamp:
        return
    try:
        host, own = read_object(os.path.realpath(original)), read_object(copy)
        if host is None or own is None:
            return
        outline = _outline(host, _DEPTH)
        if (merged := _merged(own, host, outline, seen.get("outline"))) != own:
            write_object(copy, merged)
    except RecursionError:
        return
    text = json.dumps({"stamp": stamp, "outline": outline})
    if not os.path.isdir(record):
        write_atomically(record, text.encode(), follow_links=False)


def _outline(value: Any, depth: int) -> Any:
    if type(value) is dict and depth:
        return {key: _outline(each, depth - 1) for key, each in value.items()}
    return locations.digest(ascii(value))


def _merged(own: Any, host: Any, now: Any, before: Any) -> Any:
    """Returns the sandbox's value, with the changes between two outlines of the host's."""
    if now == before:
        return own
    if not (type(now) is dict and type(own) is dict):
        # With no record of the host's, the sandbox's may be the newer.
        return own if before is None and type(own) is type(host) else host
    before = before if type(before) is dict else {}
    merged = {key: value for key, value in own.items() if key in host or key not in before}
    for key, value in host.items():
        if key in own:
            merged[key] = _merged(own[key], value, now[key], before.get(key))
        elif now[key] != before.get(key):
            merged[key] = value
    return merged


def read_object(path: str) -> dict[str, Any] | None:
    """Reads a JSON object, never through a link, which a sandbox may have aimed at a secret."""
    import json

    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            is_file = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            lines = file.read(_MAX_BYTES).decode("utf-8-sig").split("\n") if is_file else []
        # Copilot starts its file with comments.
        value = json.loads("\n".join(line for line in lines if not line.startswith("//")))
    except (OSError, ValueError, RecursionError):
        return None
    return value if type(value) is dict else None


def write_object(path: str, value: dict[str, Any]) -> None:
    import json

    write_atomically(path, json.dumps(value, indent=2).encode(), follow_links=False)
