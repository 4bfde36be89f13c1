"""Names inotify's flags, and reads its events."""

import struct
from collections.abc import Iterator

WRITTEN, ATTRIBUTES, CLOSED_AFTER_WRITING, OPENED = 0x2, 0x4, 0x8, 0x20
MOVED_FROM, MOVED_TO, CREATED, DELETED = 0x40, 0x80, 0x100, 0x200
DELETED_ITSELF, MOVED_ITSELF, OVERFLOW, WATCH_ENDED = 0x400, 0x800, 0x4000, 0x8000
ONLY_FOLDERS, NOT_THROUGH_LINKS, ADD_TO_MASK, IS_FOLDER = 1 << 24, 1 << 25, 1 << 29, 1 << 30
IN_PLACE = WRITTEN | ATTRIBUTES | CLOSED_AFTER_WRITING
_HEADER = struct.Struct("iIII")


def events_in(data: bytes) -> Iterator[tuple[int, int, int, bytes]]:
    """Yields the watch, mask, cookie and name of each event in what was read."""
    offset = 0
    while offset < len(data):
        watch, mask, cookie, size = _HEADER.unpack_from(data, offset)
        offset += _HEADER.size + size
        yield watch, mask, cookie, data[offset - size : offset].rstrip(b"\0")


def watch_limit() -> int:
    with open("/proc/sys/fs/inotify/max_user_watches") as limit:
        return int(limit.read())
