"""Reads files that may be hostile, and writes files that must never be half there."""

import os
import stat

from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.base.fast_imports import Any

MAX_FILE_BYTES, _USUAL_BYTES = 1 << 20, 1 << 14
STORE_FORMAT = 1
_DELETE_IT = "Delete it, and decide again when asked."


def read_bytes(path: str) -> bytes | None:
    """Returns the contents of a regular file, or None when there is no such file."""
    try:
        # Without O_NONBLOCK, a FIFO planted in the workspace would hang us.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise SettingsError(path, "this is not a regular file. Remove or replace it.")
            # Reserving room for the limit would cost more than reading a usual file does.
            if len(data := os.read(descriptor, _USUAL_BYTES)) == _USUAL_BYTES:
                data += os.read(descriptor, MAX_FILE_BYTES)
        finally:
            os.close(descriptor)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise SettingsError(path, f"can't read it ({error.strerror}).") from None
    if len(data) > MAX_FILE_BYTES:
        raise SettingsError(path, "it is larger than the limit of 1 MiB. Shorten it.")
    return data


def read_text(path: str) -> str | None:
    """Returns the file's text, without a BOM and with its line endings as they are."""
    data = read_bytes(path)
    if data is None:
        return None
    try:
        return data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SettingsError(path, "this is not UTF-8 text. Save it as UTF-8.", line) from None


def write_atomically(
    path: str, data: bytes, mode: int = 0o600, *, follow_links: bool = True, durable: bool = True
) -> None:
    """Replaces what `path` names or links to, keeping its permissions; `mode` is for a new file."""
    target = os.path.realpath(path) if follow_links else path
    folder = os.path.dirname(target)
    temporary = os.path.join(folder, f".enclave-{os.urandom(6).hex()}.tmp")
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        with open(descriptor, "wb") as file:
            if os.path.exists(target):
                old = os.stat(target)
                if os.geteuid() == 0:
                    os.fchown(descriptor, old.st_uid, old.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
            file.write(data)
            file.flush()
            if durable:
                os.fsync(descriptor)
        os.replace(temporary, target)
    except OSError as error:
        remove_if_present(temporary)
        raise EnclaveError(f"Can't write {path}: {error.strerror}.") from None


def remove_if_present(path: str) -> None:
    try:
        os.unlink(path)
    except (FileNotFoundError, NotADirectoryError):
        pass


def damaged(path: str, fix: str = _DELETE_IT) -> EnclaveError:
    return EnclaveError(f"{path} is damaged. {fix}")


def read_store(
    path: str, shape: dict[str, Any] | None = None, fix: str = _DELETE_IT
) -> dict[str, Any] | None:
    """Reads one of our own JSON records, whose fields must have these types. It may be missing."""
    if not os.path.exists(path):
        return None
    import json

    from enclave_tui.base.shapes import has_shape

    try:
        with open(path, "rb") as file:
            record: dict[str, Any] = json.load(file)
        version = record.pop("format")
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise damaged(path, fix) from None
    if isinstance(version, int) and version > STORE_FORMAT:
        raise EnclaveError(f"{path} was written by a newer enclave. Upgrade this one.")
    if version != STORE_FORMAT or not has_shape(record, shape or {}):
        raise damaged(path, fix)
    return record


def write_store(path: str, record: dict[str, Any]) -> None:
    import json

    write_atomically(path, json.dumps({"format": STORE_FORMAT, **record}, indent=1).encode())
