"""Reports the names that come and go in watched folders."""

import errno
import os
import struct

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.process.linux.libc import call

_MOVED_FROM, _MOVED_TO, _CREATED, _DELETED = 0x40, 0x80, 0x100, 0x200
_OVERFLOW, _ONLY_FOLDERS = 0x4000, 0x1000000
_HEADER = struct.Struct("iIII")


class Changes(NamedTuple):
    new: list[str]
    gone: list[str]


class Inotify:
    def __init__(self) -> None:
        self.descriptor = call("inotify_init1", os.O_CLOEXEC)
        self._folders: dict[int, set[str]] = {}

    def watch(self, folder: str) -> bool:
        """Watches a folder. Returns False when the system has no watches left."""
        mask = _MOVED_FROM | _MOVED_TO | _CREATED | _DELETED | _ONLY_FOLDERS
        try:
            watch = call("inotify_add_watch", self.descriptor, folder, mask)
        except OSError as error:
            return error.errno != errno.ENOSPC
        self._folders.setdefault(watch, set()).add(folder.rstrip("/"))
        return True

    def read(self) -> Changes | None:
        """Returns the changes since the last call, or None when the kernel's queue overflowed."""
        data, offset = os.read(self.descriptor, 1 << 16), 0
        changes = Changes([], [])
        while offset < len(data):
            watch, mask, _, size = _HEADER.unpack_from(data, offset)
            offset += _HEADER.size + size
            if mask & _OVERFLOW:
                return None
            if name := os.fsdecode(data[offset - size : offset].rstrip(b"\0")):
                paths = changes.new if mask & (_MOVED_TO | _CREATED) else changes.gone
                paths += (f"{folder}/{name}" for folder in self._folders.get(watch, ()))
        return changes
