"""Keeps the sandbox from sockets that the host listens on, whenever and however they were bound."""

import os
import struct

from enclave_tui.process.linux.libc import call

# The ABI versions that can refuse each kind of socket: Linux 6.12 and Linux 7.1.
ABSTRACT_SOCKETS = 6
SOCKET_FILES = 9

_SCOPE_ABSTRACT_UNIX_SOCKET = 1
_REFER = 1 << 13
_RESOLVE_UNIX = 1 << 16
_RULE_PATH_BENEATH = 1


def abi() -> int:
    """Returns the kernel's Landlock ABI version, or 0 when it has no Landlock."""
    try:
        return call("landlock_create_ruleset", None, 0, 1)
    except OSError:
        return 0


def restrict(allowed_sockets: list[str]) -> None:
    version = abi()
    if version < ABSTRACT_SOCKETS:
        return
    handled = _RESOLVE_UNIX | _REFER if version >= SOCKET_FILES else 0
    attributes = struct.pack("QQQ", handled, 0, _SCOPE_ABSTRACT_UNIX_SOCKET)
    ruleset = call("landlock_create_ruleset", attributes, len(attributes), 0)
    if handled:
        # Handling any right refuses renames between folders, unless they are allowed again.
        _allow(ruleset, "/", _REFER)
        for path in filter(os.path.exists, allowed_sockets):
            _allow(ruleset, path, _RESOLVE_UNIX)
    call("landlock_restrict_self", ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    place = os.open(path, os.O_PATH)
    call("landlock_add_rule", ruleset, _RULE_PATH_BENEATH, struct.pack("=Qi", rights, place), 0)
    os.close(place)
