"""Watches all that a pass of the quarantine has looked at, so that an idle run needs no search."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.folder_search import listing
from enclave_tui.base.paths import PathSet, lineage, resolve
from enclave_tui.process.linux.inotify_events import NOT_THROUGH_LINKS, OPENED, watch_limit
from enclave_tui.quarantine.finding import Finder
from enclave_tui.quarantine.scope import Places
from enclave_tui.sandbox.folder_watch import is_local
from enclave_tui.sandbox.linux.inotify import CONTENTS, NAMES, Inotify

# One run's share of the user's watches. A sandbox's guards end its run when they get none.
_SHARE_OF_WATCHES = 32
_MAX_FOLDERS, _MAX_FILES = 10_000, 500
# A file's times come from a clock that may be this far behind, and some count in two seconds.
_TICK_NANOSECONDS, _COARSE_NANOSECONDS = 2 * 10**7, 2 * 10**9


class TreeWatch:
    """Adds its watches to the watcher's own, and takes them back at the first change."""

    def __init__(self, inotify: Inotify) -> None:
        self._inotify = inotify
        self._watches: set[int] = set()
        self._files: list[int] = []
        self.is_on = False

    def start(self, finder: Finder, places: Places, searched: int) -> bool:
        """Return whether nothing has changed since a search began, and any change will be told."""
        with suppress(EnclaveError, OSError):
            self.is_on = self._watch_all(finder, places, searched)
        if not self.is_on:
            self.stop()
        return self.is_on

    def stop(self) -> None:
        self.is_on = False
        while self._watches:
            self._inotify.remove(self._watches.pop())
        while self._files:
            os.close(self._files.pop())

    def has_a_writer(self) -> bool:
        """Tell whether a file is open for writing. A write to its mapping would raise no event."""
        try:
            for file in self._files:
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except OSError:
            return True
        return False

    def _watch_all(self, finder: Finder, places: Places, searched: int) -> bool:
        most = min(watch_limit() // _SHARE_OF_WATCHES, _MAX_FOLDERS)
        folders = list(islice(_folders_in(places.roots), most))
        if len(folders) == most or len(finder.examined) > _MAX_FILES:
            return False
        masks = dict.fromkeys([*folders, *filter(os.path.isdir, finder.folders)], NAMES | CONTENTS)
        # A root that the host has yet to make is watched from above.
        roots, unsearched = PathSet(filter(os.path.isdir, places.roots)), PathSet(places.unsearched)
        for followed in {*finder.followed, *places.roots, *places.named, *places.guarded}:
            real, links = resolve(followed)
            for path in (each for each in (real, *links) if not roots.covers(each)):
                if unsearched.covers(path) and followed in finder.followed:
                    return False  # The sandbox could move any folder on the way there.
                nearest = next(filter(os.path.lexists, lineage(path)))
                masks.setdefault(nearest, NAMES if os.path.isdir(nearest) else CONTENTS)
        for path in filter(_is_regular, finder.examined):
            # By itself too, since a write through another hard link tells only that one's folder.
            self._files.append(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW))
            masks[path] = CONTENTS | OPENED
        for path, mask in masks.items():
            try:
                self._watches.add(self._inotify.add(path, mask | NOT_THROUGH_LINKS))
            except PermissionError:
                # Git can enter a folder that nobody can list. If it can't, the folder above tells
                # when that changes.
                if os.path.isdir(path) and os.access(path, os.X_OK):
                    return False
                continue
            if _has_changed(path, searched) or not (os.path.islink(path) or is_local(path)):
                return False
        return not self.has_a_writer()


def _folders_in(roots: list[str]) -> Iterator[str]:
    pending = list(filter(os.path.isdir, roots))
    while pending:
        yield (folder := pending.pop())
        pending += (f"{folder}/{name}" for name in listing(folder)[1])


def _is_regular(path: str) -> bool:
    return os.path.lexists(path) and stat.S_ISREG(os.lstat(path).st_mode)


def _has_changed(path: str, since: int) -> bool:
    changed = os.lstat(path).st_ctime_ns
    return changed + (_TICK_NANOSECONDS if changed % 10**9 else _COARSE_NANOSECONDS) >= since
