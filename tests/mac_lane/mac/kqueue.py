"""The part of kqueue that watches files, made of inotify. It imports nothing until it is used."""

import posix
import sys

CONSTANTS = {
    "KQ_FILTER_VNODE": -4,
    "KQ_EV_ADD": 1,
    "KQ_EV_CLEAR": 0x20,
    "KQ_NOTE_DELETE": 1,
    "KQ_NOTE_WRITE": 2,
    "KQ_NOTE_ATTRIB": 8,
    "KQ_NOTE_RENAME": 0x20,
    "KQ_NOTE_REVOKE": 0x40,
}
NAMES, CONTENTS, ITSELF = 0x3C0, 0x6, 0xC00


def kevent(*fields):
    return fields


class kqueue:
    def __init__(self):
        if sys._getframe(1).f_globals["__name__"] == "selectors":
            raise OSError("This kqueue can't watch sockets, so asyncio must use poll.")
        import ctypes

        self._libc = ctypes.CDLL(None)
        self._descriptor = self._libc.inotify_init1(posix.O_CLOEXEC | posix.O_NONBLOCK)

    def fileno(self):
        return self._descriptor

    def close(self):
        posix.close(self._descriptor)

    def control(self, changes, most):
        """A real one drops a file's events when that is closed. This drops all, at each call."""
        assert most == 0
        try:
            while posix.read(self._descriptor, 1 << 16):
                pass
        except BlockingIOError:
            pass
        for file, *_ in changes:
            is_folder = posix.fstat(file).st_mode & 0o040000
            mask = ITSELF | (NAMES if is_folder else CONTENTS)
            assert self._libc.inotify_add_watch(self._descriptor, b"/dev/fd/%d" % file, mask) > 0
        return []
