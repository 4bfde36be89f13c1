"""Asks a volume how it spells a name, and whether it takes two names for one.

A Mac's volumes and casefold ext4 ignore case and Unicode form. Windows' drives ignore only case.
Use these through `base/paths.py`.
"""

import os
import sys
from functools import lru_cache

# FS_IOC_GETFLAGS and FS_CASEFOLD_FL
_GET_FLAGS, _CASEFOLD = 0x80086601, 0x40000000


def fold(text: str) -> str:
    """Normalises case and Unicode form. Names that any volume takes for one fold alike."""
    return text.lower() if text.isascii() else _composed(_composed(text).casefold())


def stored_name(folder: str, name: str) -> str:
    """Returns the name under which a folder lists an entry that exists. The root is ""."""
    if name.isascii():
        other = name.swapcase()
        # Where case matters, this one failed look-up is the whole cost.
        if other == name or not _exists(f"{folder}/{other}"):
            return name
    if name in _names_in(folder):
        return name
    # A folder's times are too coarse to show every change, so the listing is read again.
    _listing.cache_clear()
    names, folded, looks = _names_in(folder), fold(name), _looks(f"{folder}/{name}")
    if name in names or not looks:
        return name
    alike = [each for each in names if fold(each) == folded]
    if len(alike) == 1 and _looks(f"{folder}/{alike[0]}") == looks:
        return alike[0]
    # Only the inode leads from a short name, such as PROGRA~1, to the long one.
    same = (each for each in alike or names if is_same_file(f"{folder}/{each}", f"{folder}/{name}"))
    return min(same, default=name)


def is_same_name(folder: str, one: str, other: str) -> bool:
    """Tells whether two names that fold alike mean one entry, which need not exist yet."""
    here, there = _exists(f"{folder}/{one}"), _exists(f"{folder}/{other}")
    if here and there and not _names_in(folder):
        return is_same_file(f"{folder}/{one}", f"{folder}/{other}")
    if here or there:
        return here and there and stored_name(folder, one) == stored_name(folder, other)
    if sys.platform == "darwin" or _is_casefold(_nearest(folder)):
        return _composed(one) == _composed(other) or ignores_case(folder)
    return one.lower() == other.lower() and ignores_case(folder)


def ignores_case(folder: str) -> bool:
    """Tells whether a folder ignores case, or would once it was made. It writes nothing."""
    folder = _nearest(folder)
    if _is_casefold(folder):
        return True
    while True:
        names = _names_in(folder)
        for name in names:
            other = os.fsdecode(os.fsencode(name).swapcase())
            if other != name and _exists(f"{folder}/{name}"):
                return _exists(f"{folder}/{other}") and stored_name(folder, other) == name
        if not folder or os.path.ismount(folder):
            return sys.platform == "darwin"
        folder = folder.rpartition("/")[0]


def is_same_file(one: str, other: str) -> bool:
    try:
        return os.path.samestat(os.lstat(one), os.lstat(other))
    except OSError:
        return False


def _looks(path: str) -> tuple[int, ...]:
    """Describes a file without its inode, which some volumes make up for each spelling."""
    try:
        status = os.lstat(path)
    except OSError:
        return ()
    return status.st_mode, status.st_size, status.st_mtime_ns


def _exists(path: str) -> bool:
    return "\0" not in path and os.access(path, os.F_OK, follow_symlinks=False)


def _nearest(folder: str) -> str:
    while folder and not os.path.isdir(folder):
        folder = folder.rpartition("/")[0]
    return folder


def _composed(text: str) -> str:
    from unicodedata import normalize

    return normalize("NFC", text)


def _names_in(folder: str) -> frozenset[str]:
    try:
        status = os.stat(f"{folder}/")
        return _listing(folder, status.st_ino, status.st_ctime_ns, status.st_mtime_ns)
    except OSError:
        return frozenset()


@lru_cache(256)
def _listing(folder: str, *version: int) -> frozenset[str]:
    return frozenset(os.listdir(f"{folder}/"))


def _is_casefold(folder: str) -> bool:
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        descriptor = os.open(f"{folder}/", os.O_RDONLY | os.O_DIRECTORY)
        try:
            flags = fcntl.ioctl(descriptor, _GET_FLAGS, bytes(8))
        finally:
            os.close(descriptor)
    except OSError:
        return False
    return bool(int.from_bytes(flags[:4], sys.byteorder) & _CASEFOLD)
