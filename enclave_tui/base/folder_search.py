"""Searches every folder below a root, and reads again only those that changed since last time.

A folder's change time moves whenever a name in it comes or goes, and no program can set it back.
So a stored search that is checked against those times gives exactly what a new one would.
"""

import os
import stat
import time
from collections.abc import Callable, Sequence
from operator import attrgetter

from enclave_tui.base import checked, locations, parallel
from enclave_tui.base.fast_imports import NamedTuple

_FORMAT = 2
# Reading fewer entries than this is quicker than storing the result.
_WORTH_STORING = 2000
# A folder that changed this recently can change again within one tick of its clock.
_SETTLED_NANOSECONDS = 2 * 10**9
# Not a hash of these: a program can choose the modification time, and so could match an old hash.
Stamp = tuple[int, ...]
_stamp: "attrgetter[Stamp]" = attrgetter("st_mode", "st_ino", "st_ctime_ns", "st_mtime_ns")
_GONE, _READ_AGAIN = (0,), (0, 0)

# Given a folder, its names and its subfolders, returns the names found and the folders to enter.
Visit = Callable[[str, list[str], list[str]], tuple[list[str], list[str]]]


class Found(NamedTuple):
    paths: list[str]
    # Folders of ours that we can't read. A sandbox could have closed them, and could open them.
    closed: list[str]


def listing(folder: str) -> tuple[list[str], list[str]]:
    """Returns every name in a folder, and those among them that are folders and not links."""
    try:
        with os.scandir(folder) as scan:
            entries = list(scan)
        folders = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
        return [entry.name for entry in entries], folders
    except OSError:
        return [], []


def is_closed(status: os.stat_result) -> bool:
    """Whether only a folder's mode, which its owner can change, keeps us from searching it."""
    return status.st_mode & 0o500 != 0o500 and status.st_uid == os.geteuid() != 0


def search(root: str, query: str, visit: Visit, seen: dict[str, Stamp] | None = None) -> Found:
    """Searches a real folder. `query` must differ whenever `visit` would answer differently.

    Searches that are made at one moment can share `seen`, and then check each folder only once.
    """
    store = f"{locations.state_folder()}/searches/{locations.digest(f'{_FORMAT} {query} {root}')}"
    stamps, found = checked.load(store, ({}, {}))
    pending = _drop_outdated(stamps, found, {} if seen is None else seen) if stamps else [root]
    closed, entries = [], 0
    settled = time.time_ns() - _SETTLED_NANOSECONDS
    while pending:
        folder = pending.pop()
        try:
            status = os.lstat(folder)
        except OSError:
            continue
        if not stat.S_ISDIR(status.st_mode):
            continue
        stamps[folder] = _READ_AGAIN
        if is_closed(status):
            closed.append(folder)
            continue
        if status.st_ctime_ns < settled:
            stamps[folder] = _stamp(status)
        names, subfolders = listing(folder)
        entries += len(names)
        wanted, entered = visit(folder, names, subfolders)
        start = folder.rstrip("/")
        if wanted:
            found[folder] = [f"{start}/{name}" for name in wanted]
        pending += [path for name in entered if (path := f"{start}/{name}") not in stamps]
    if entries > _WORTH_STORING:
        checked.save_cache(store, (stamps, found))
    return Found(sorted(path for paths in found.values() for path in paths), closed)


def _stamp_of(folder: str) -> Stamp:
    try:
        return _stamp(os.lstat(folder))
    except OSError:
        return _GONE


def _drop_outdated(
    stamps: dict[str, Stamp], found: dict[str, list[str]], seen: dict[str, Stamp]
) -> list[str]:
    """Forgets the folders that are gone, and returns those that have changed."""
    unseen = [folder for folder in stamps if folder not in seen]

    def differing(share: Sequence[str]) -> dict[str, Stamp]:
        return {folder: now for folder in share if (now := _stamp_of(folder)) != stamps[folder]}

    seen |= {folder: stamps[folder] for folder in unseen}
    for part in parallel.in_slices(differing, unseen, 1):
        seen |= part
    changed: list[str] = []
    gone: set[str] = set()
    # A folder always comes before those in it.
    for folder, stamp in stamps.items():
        if gone and folder.rpartition("/")[0] in gone:
            gone.add(folder)
        elif (now := seen[folder]) != stamp:
            if stat.S_ISDIR(now[0]):
                changed.append(folder)
            else:
                gone.add(folder)
    for folder in gone:
        del stamps[folder]
    for folder in (*gone, *changed):
        found.pop(folder, None)
    return changed
