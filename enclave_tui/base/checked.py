"""Keeps values on disk in marshal's format, behind a checksum.

Marshal is quick and needs no import, but it trusts its input: one flipped bit can change a path,
or make it reserve gigabytes.
"""

import marshal
from binascii import crc32

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import Any
from enclave_tui.base.files import write_atomically


def pack(value: Any) -> bytes:
    body = marshal.dumps(value)
    return crc32(body).to_bytes(4) + body


def load(path: str, default: Any = None) -> Any:
    """Returns the value that was packed into a file, unless that is missing or damaged."""
    try:
        with open(path, "rb") as file:
            data = memoryview(file.read())
        return marshal.loads(data[4:]) if crc32(data[4:]).to_bytes(4) == data[:4] else default
    except (OSError, EOFError, ValueError):
        return default


def save_cache(path: str, value: Any, mode: int = 0o600) -> None:
    """Stores what can be worked out again, so it neither waits for the disk nor fails."""
    try:
        write_atomically(path, pack(value), mode, durable=False)
    except EnclaveError:
        pass
