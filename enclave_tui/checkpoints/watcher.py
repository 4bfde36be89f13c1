"""Notes through inotify which folders change, so that a scan can pass over the others."""

import errno
import os
from collections.abc import Callable, Container
from contextlib import suppress

from enclave_tui.process.linux.inotify_events import (
    CREATED,
    DELETED,
    DELETED_ITSELF,
    IN_PLACE,
    IS_FOLDER,
    MOVED_FROM,
    MOVED_TO,
    OVERFLOW,
    WATCH_ENDED,
    events_in,
    watch_limit,
)
from enclave_tui.process.linux.libc import call

_REMOVALS = MOVED_FROM | DELETED | DELETED_ITSELF
_MASK = IN_PLACE | MOVED_TO | CREATED | _REMOVALS


class Watcher:
    def __init__(self, on_arrival: Callable[[set[str], bool], None] = lambda *_: None) -> None:
        """`on_arrival` hears each batch of new names, and whether a folder is among them."""
        self._on_arrival = on_arrival
        # The rest is for the sandbox's guards, other runs and the user's editor.
        self._most = watch_limit() // 4
        self.descriptor = call("inotify_init1", os.O_CLOEXEC | os.O_NONBLOCK)
        self.is_complete = True
        self.saw_removal = False
        # Whether a folder has moved: in the events so far, and in those that were taken.
        self._saw_move = self._took_move = False
        # The latest comes last.
        self._paths: dict[int, str] = {}
        # None stands for every folder.
        self._dirty: set[str] | None = None

    def watch(self, folder: int, path: str) -> None:
        if len(self._paths) >= self._most:
            self.is_complete = False
        if self.is_complete:
            try:
                watch = call("inotify_add_watch", self.descriptor, f"/proc/self/fd/{folder}", _MASK)
                self._paths.pop(watch, None)
                self._paths[watch] = path
            except OSError as error:
                self.is_complete = error.errno == errno.EACCES

    def read(self) -> None:
        """Takes in the events so far. The limit keeps a busy writer from holding us."""
        for _ in range(64):
            try:
                data = os.read(self.descriptor, 1 << 16)
            except BlockingIOError:
                return
            names, has_folders = set[str](), False
            for watch, mask, _, name in events_in(data):
                self.saw_removal |= bool(mask & _REMOVALS)
                self._saw_move |= mask in (MOVED_FROM | IS_FOLDER, OVERFLOW)
                if mask & (CREATED | MOVED_TO):
                    names.add(os.fsdecode(name))
                    has_folders |= bool(mask & IS_FOLDER)
                if mask & OVERFLOW:
                    self._dirty = None
                elif watch in self._paths:
                    self._mark(self._paths.pop(watch) if mask & WATCH_ENDED else self._paths[watch])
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
        self._took_move, self._saw_move = self._took_move or self._saw_move, False
        return dirty

    def keep_only(self, scanned: Container[str]) -> None:
        """Stops following the folders that have left the tree. Call it after a scan."""
        if not self._took_move:
            return
        self._took_move = False
        latest = {path: watch for watch, path in self._paths.items() if path in scanned}
        for watch in self._paths.keys() - latest.values():
            del self._paths[watch]
            with suppress(OSError):  # It has ended with its folder.
                call("inotify_rm_watch", self.descriptor, watch)
