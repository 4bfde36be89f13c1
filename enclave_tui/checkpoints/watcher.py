"""Notes through inotify which folders change, so that a scan can pass over the others."""

import errno
import os
import struct
from collections.abc import Callable

from enclave_tui.process.linux.libc import call

_WRITTEN, _ATTRIBUTES, _CLOSED, _MOVED_TO, _CREATED = 0x2, 0x4, 0x8, 0x80, 0x100
_MOVED_FROM, _DELETED, _DELETED_ITSELF = 0x40, 0x200, 0x400
_OVERFLOW, _WATCH_ENDED, _IS_FOLDER = 0x4000, 0x8000, 0x40000000
_REMOVALS = _MOVED_FROM | _DELETED | _DELETED_ITSELF
_MASK = _WRITTEN | _ATTRIBUTES | _CLOSED | _MOVED_TO | _CREATED | _REMOVALS
_HEADER = struct.Struct("iIII")


class Watcher:
    def __init__(self, on_arrival: Callable[[set[str], bool], None] = lambda *_: None) -> None:
        """`on_arrival` hears each batch of new names, and whether a folder is among them."""
        self._on_arrival = on_arrival
        with open("/proc/sys/fs/inotify/max_user_watches") as limit:
            # The rest is for the sandbox's guards, other runs and the user's editor.
            self._most = int(limit.read()) // 4
        self.descriptor = call("inotify_init1", os.O_CLOEXEC | os.O_NONBLOCK)
        self.is_complete = True
        self.saw_removal = False
        self._paths: dict[int, str] = {}
        # None stands for every folder.
        self._dirty: set[str] | None = None

    def watch(self, folder: int, path: str) -> None:
        if len(self._paths) >= self._most:
            self.is_complete = False
        if self.is_complete:
            try:
                watch = call("inotify_add_watch", self.descriptor, f"/proc/self/fd/{folder}", _MASK)
                self._paths[watch] = path
            except OSError as error:
                self.is_complete = error.errno == errno.EACCES

    def read(self) -> None:
        """Takes in the events so far. The limit keeps a busy writer from holding us."""
        for _ in range(64):
            try:
                data, offset = os.read(self.descriptor, 1 << 16), 0
            except BlockingIOError:
                return
            names, has_folders = set[str](), False
            while offset < len(data):
                watch, mask, _, size = _HEADER.unpack_from(data, offset)
                offset += _HEADER.size + size
                self.saw_removal |= bool(mask & _REMOVALS)
                if mask & (_CREATED | _MOVED_TO):
                    names.add(os.fsdecode(data[offset - size : offset].rstrip(b"\0")))
                    has_folders |= bool(mask & _IS_FOLDER)
                if mask & _OVERFLOW:
                    self._dirty = None
                elif watch in self._paths:
                    self._mark(
                        self._paths.pop(watch) if mask & _WATCH_ENDED else self._paths[watch]
                    )
            if names:
                self._on_arrival(names, has_folders)
        self._dirty = None

    def _mark(self, path: str) -> None:
        while self._dirty is not None and path not in self._dirty:
            self._dirty.add(path)
            path = path.rpartition("/")[0]

    def take_dirty(self) -> set[str] | None:
        """Returns the folders that have changed since the last call, and those above them."""
        self.read()
        dirty, self._dirty, self.saw_removal = self._dirty, set(), False
        return dirty
