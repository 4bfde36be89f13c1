"""Reads folders through descriptors, so that no link is followed however the tree changes."""

import os
from operator import attrgetter

FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# Without O_NONBLOCK, a FIFO in a file's place would hang us.
FILE_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
# Mode, size, change time, modification time and inode. No program can set a change time back.
Stamp = tuple[int, int, int, int, int]
stamp_of: "attrgetter[Stamp]" = attrgetter(
    "st_mode", "st_size", "st_ctime_ns", "st_mtime_ns", "st_ino"
)
_GONE: Stamp = (0, 0, 0, 0, 0)


def join(folder: str, name: str) -> str:
    """Joins relative paths, where the top folder is the empty one."""
    return f"{folder}/{name}" if folder else name


def open_folder(workspace: str, path: str) -> int:
    """Opens a folder by its path from a real folder. The path may start with `..`."""
    descriptor = os.open(workspace, FOLDER_FLAGS)
    for name in filter(None, path.split("/")):
        try:
            inner = os.open(name, FOLDER_FLAGS, dir_fd=descriptor)
        finally:
            os.close(descriptor)
        descriptor = inner
    return descriptor


def open_file(workspace: str, path: str) -> int:
    folder, _, name = path.rpartition("/")
    descriptor = open_folder(workspace, folder)
    try:
        return os.open(name, FILE_FLAGS, dir_fd=descriptor)
    finally:
        os.close(descriptor)


def stamps_in(folder: int, names: list[str]) -> list[Stamp]:
    """Returns each name's stamp. One that has gone since it was listed has the mode 0."""
    lstat = os.lstat
    try:
        return [stamp_of(lstat(name, dir_fd=folder)) for name in names]
    except FileNotFoundError:
        return [stamp_in(folder, name) for name in names]


def stamp_in(folder: int, name: str) -> Stamp:
    try:
        return stamp_of(os.lstat(name, dir_fd=folder))
    except FileNotFoundError:
        return _GONE


def is_settled(stamp: Stamp, read_at_ns: int) -> bool:
    """Tells whether a later change must alter the stamp. Within one clock tick it may not."""
    tick = 20_000_000 if stamp[2] % 1_000_000_000 else 2_000_000_000
    return stamp[2] + tick < read_at_ns
