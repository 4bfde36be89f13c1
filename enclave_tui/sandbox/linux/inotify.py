"""Reports the names that come and go in watched folders."""

import errno
import os
from collections.abc import Callable
from contextlib import suppress

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.text import short_path
from enclave_tui.process.linux.inotify_events import (
    ADD_TO_MASK,
    CREATED,
    DELETED,
    IN_PLACE,
    IS_FOLDER,
    MOVED_FROM,
    MOVED_ITSELF,
    MOVED_TO,
    ONLY_FOLDERS,
    OPENED,
    OVERFLOW,
    WATCH_ENDED,
    WRITTEN,
    events_in,
)
from enclave_tui.process.linux.libc import call

_NAMES = MOVED_FROM | MOVED_TO | CREATED | DELETED
# For `add`: a folder's names, and a file's contents or those of a folder's files.
NAMES, CONTENTS = _NAMES | MOVED_ITSELF, IN_PLACE | MOVED_ITSELF
# There is no folder there yet, or none that the sandbox could read.
_NOTHING_TO_WATCH = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EACCES, errno.ENAMETOOLONG)


class Changes(NamedTuple):
    new: list[str]
    gone: list[str]
    # Old and new names, where both folders are watched.
    renamed: list[tuple[str, str]]
    # The old names of the folders that have moved, to wherever it may be.
    moved_folders: list[str]
    # Whether files were opened, and nothing else has happened.
    only_opened: bool = False


class Inotify:
    """Raises EnclaveError when it can't watch, since a guard could then fall off unnoticed."""

    def __init__(self) -> None:
        try:
            self.descriptor = call("inotify_init1", os.O_CLOEXEC)
        except OSError as error:
            raise _exhausted("files", error, "instances", 1024) from None
        # A folder has several names when links or mounts lead to it.
        self._folders: dict[int, tuple[str, ...]] = {}

    def watch(self, folder: str, *, only_moves: bool = False, writes: bool = False) -> None:
        """Watches the names in a folder, or only whether the folder itself moves.

        With `writes`, a write to one of its files makes the descriptor readable too.
        """
        mask = (MOVED_ITSELF if only_moves else _NAMES) | ONLY_FOLDERS
        mask |= WRITTEN if writes else 0
        try:
            watch = self.add(folder, mask)
        except OSError as error:
            if error.errno in _NOTHING_TO_WATCH:
                return
            raise _exhausted(short_path(folder), error, "watches", 1048576) from None
        name, known = folder.rstrip("/"), self._folders.get(watch, ())
        if name not in known:
            self._folders[watch] = (*(each for each in known if os.path.isdir(f"{each}/")), name)

    def add(self, path: str, mask: int) -> int:
        """Adds a watch whose events only make the descriptor readable. Raises OSError."""
        return call("inotify_add_watch", self.descriptor, path, mask | ADD_TO_MASK)

    def remove(self, watch: int) -> None:
        """Takes back what `add` returned, unless `watch` needs it too."""
        if watch not in self._folders:
            with suppress(OSError):  # It has ended with its file.
                call("inotify_rm_watch", self.descriptor, watch)

    def forget(self, folders: list[str], is_needed: Callable[[str], bool]) -> None:
        """Stops watching what was last seen in these folders, which the kernel would follow."""
        starts = tuple(f"{folder}/" for folder in folders)
        inside = [w for w, names in self._folders.items() if f"{names[-1]}/".startswith(starts)]
        for watch in inside:
            names = self._folders[watch]
            if all(f"{name}/".startswith(starts) and not is_needed(name) for name in names):
                del self._folders[watch]
                self.remove(watch)

    def read(self) -> Changes | None:
        """Returns the changes since the last call, or None when the kernel's queue overflowed."""
        changes = Changes([], [], [], [])
        leaving: dict[int, str] = {}
        only_opened = True
        for watch, mask, cookie, raw_name in events_in(os.read(self.descriptor, 1 << 16)):
            if mask & OVERFLOW:
                return None
            only_opened &= mask == OPENED
            if mask & (IN_PLACE | OPENED):
                continue
            folders = self._folders.get(watch, ())
            if mask & WATCH_ENDED:
                self._folders.pop(watch, None)
            elif name := os.fsdecode(raw_name):
                paths = changes.new if mask & (MOVED_TO | CREATED) else changes.gone
                paths += (f"{folder}/{name}" for folder in folders)
                if cookie in leaving and folders:
                    changes.renamed.append((leaving[cookie], paths[-1]))
                elif cookie and folders:
                    leaving[cookie] = paths[-1]
                    if mask == MOVED_FROM | IS_FOLDER:
                        changes.moved_folders.append(paths[-1])
            else:
                changes.gone.extend(folders)
        return changes._replace(only_opened=only_opened)


def _exhausted(what: str, error: OSError, limit: str, enough: int) -> EnclaveError:
    is_limit = error.errno in (errno.ENOSPC, errno.EMFILE)
    cause = f"the system has no inotify {limit} left" if is_limit else error.strerror
    return EnclaveError(
        f"Can't watch {what}, so a new secret or protected file would go unguarded: {cause}.\n"
        f"Fix: close programs that watch many files, or raise the limit, as with "
        f"`sudo sysctl fs.inotify.max_user_{limit}={enough}`"
    )
