"""Copies large files in constant memory, by cloning where the file system can."""

import fcntl
import os
from collections.abc import Iterable, Iterator

from enclave_tui.base.system import SYSTEM
from enclave_tui.checkpoints.trees import hasher

BLOCK = 1 << 20
_FICLONE = 0x40049409


def blocks(descriptor: int, size: int) -> Iterator[bytes]:
    """Yields at most `size` bytes, so that a file that keeps growing can't hold us."""
    offset = 0
    while offset < size and (block := os.pread(descriptor, min(BLOCK, size - offset), offset)):
        offset += len(block)
        yield block


def digest_of(parts: Iterable[bytes]) -> str:
    digest = hasher()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def write_all(descriptor: int, data: bytes | bytearray, offset: int) -> None:
    done = 0
    while done < len(data):
        done += os.pwrite(descriptor, data[done:] if done else data, offset + done)


def write_blocks(descriptor: int, parts: Iterable[bytes]) -> str:
    """Fills an empty file, with holes for blocks of zeros. Returns the digest."""
    digest, offset = hasher(), 0
    for part in parts:
        digest.update(part)
        if len(part) < BLOCK or part != bytes(BLOCK):
            write_all(descriptor, part, offset)
        offset += len(part)
    os.ftruncate(descriptor, offset)
    return digest.hexdigest()


def copy(source: int, size: int, path: str) -> tuple[str, int]:
    """Copies an open file to a new path. Returns the digest and the size of the copy."""
    cloned = SYSTEM == "darwin" and _clone_on_macos(source, path)
    target = os.open(path, os.O_RDONLY if cloned else os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        if cloned or (SYSTEM == "linux" and _clone_on_linux(source, target)):
            ref = digest_of(blocks(target, os.fstat(target).st_size))
        else:
            ref = write_blocks(target, blocks(source, size))
        os.fsync(target)
        return ref, os.fstat(target).st_size
    finally:
        os.close(target)


def _clone_on_linux(source: int, target: int) -> bool:
    try:
        fcntl.ioctl(target, _FICLONE, source)
    except OSError:
        return False
    return True


def _clone_on_macos(source: int, path: str) -> bool:
    import ctypes

    # A clone inherits flags such as "immutable", and could then never be removed.
    if getattr(os.fstat(source), "st_flags", 0):
        return False
    clone = getattr(ctypes.CDLL(None), "fclonefileat", None)
    at_current_folder = -2
    return clone is not None and clone(source, at_current_folder, os.fsencode(path), 0) == 0
