"""Finds the other paths under which Linux shows the same files, as WSL does all of /."""

import os
from collections.abc import Iterable, Iterator

from enclave_tui.base import data
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.paths import is_within, lineage
from enclave_tui.base.system import SYSTEM


class Mount(NamedTuple):
    device: str
    # The folder of the file system that is mounted, and where.
    root: str
    point: str
    kind: str


def host_mounts() -> list[Mount]:
    if SYSTEM != "linux":
        return []
    with open("/proc/self/mountinfo", "rb") as table:
        rows = [line.split(b" ") for line in table]
    return [Mount(_text(row[2]), _text(row[3]), _text(row[4]), _kind(row)) for row in rows]


def _kind(row: list[bytes]) -> str:
    # WSL 2 serves Windows' drives through 9p.
    return "drvfs" if b"aname=drvfs" in row[-1] else _text(row[row.index(b"-") + 1])


def _text(field: bytes) -> str:
    """Decodes a field, in which the kernel writes spaces and the like as octal escapes."""
    return os.fsdecode(
        field.decode("unicode_escape").encode("latin-1") if b"\\" in field else field
    )


def is_the_systems(path: str) -> bool:
    return path == "/" or any(is_within(path, each) for each in data.load("builtin/home")["system"])


class SecondMounts:
    def __init__(self, mounts: Iterable[Mount]) -> None:
        self._at = {mount.point: mount for mount in mounts}
        self._of_device: dict[str, list[Mount]] = {}
        for mount in self._at.values():
            self._of_device.setdefault(mount.device, []).append(mount)
        self.any = len(self._of_device) < len(self._at)

    def of(self, path: str) -> Iterator[tuple[str, str]]:
        """Yields each part of a real path that has a second place, and that place."""
        own = next((self._at[step] for step in lineage(path) if step in self._at), None)
        if own is None:
            return
        inner = _moved(path, own.point, own.root)
        for other in self._of_device[own.device]:
            if is_within(inner, other.root):
                part, second = path, _moved(inner, other.root, other.point)
            elif is_within(other.root, inner):
                part, second = _moved(other.root, inner, path), other.point
            else:
                continue
            if second != part and not is_the_systems(second) and _is_same(part, second):
                yield part, second


def _moved(path: str, old: str, new: str) -> str:
    return new.rstrip("/") + path[len(old.rstrip("/")) :].rstrip("/") or "/"


def _is_same(path: str, other: str) -> bool:
    """Tells whether two paths lead to one file, which a further mount on either may prevent."""
    try:
        return os.path.samefile(path, other)
    except OSError:
        return False
