"""Tells that something has changed in a few folders or files: inotify on Linux, kqueue on macOS."""

import os
import select
import sys
from collections.abc import Iterable

from enclave_tui.base.errors import EnclaveError


class FolderWatch:
    """Once started, its one descriptor can be read when a folder's names or a file have changed."""

    def __init__(self) -> None:
        self._watches: _Watches | None = None
        self.descriptors: list[int] = []

    def start(self, paths: Iterable[str]) -> bool:
        """Forget earlier paths and events. If it returns False, the caller must poll."""
        self.descriptors = []
        try:
            self._watches = self._watches or _Watches()
            self._watches.replace(paths)
        except (EnclaveError, OSError):
            return False
        self.descriptors = [self._watches.descriptor]
        return True

    def close(self) -> None:
        if self._watches:
            self._watches.close()
        self._watches = None


if sys.platform == "linux":
    import ctypes

    from enclave_tui.process.linux.libc import call
    from enclave_tui.sandbox.linux.inotify import CONTENTS, NAMES, Inotify

    # What statfs calls NFS, SMB, CIFS, 9P, Ceph, two kinds of AFS, Lustre, vboxsf and FUSE.
    _SHARED = (
        *(0x6969, 0xFE534D42, 0xFF534D42, 0x01021997, 0x00C36400),
        *(0x5346414F, 0x6B414653, 0x0BD00BD0, 0x786F4256, 0x65735546),
    )

    class _Watches:
        def __init__(self) -> None:
            self._inotify, self._watches = Inotify(), set[int]()
            self.descriptor = self._inotify.descriptor

        def replace(self, paths: Iterable[str]) -> None:
            while self._watches:
                self._inotify.remove(self._watches.pop())
            while select.select([self.descriptor], [], [], 0)[0]:
                self._inotify.read()
            for path in paths:
                mask = NAMES if os.path.isdir(path) else CONTENTS
                self._watches.add(self._inotify.add(path, mask))

        def close(self) -> None:
            os.close(self.descriptor)

    def is_local(path: str) -> bool:
        """Tell whether only this machine can change a path, so that every change is announced."""
        status = (ctypes.c_ulong * 16)()
        call("statfs", path, ctypes.addressof(status))
        return status[0] not in _SHARED

else:
    _DISKS = 1

    class _Watches:
        def __init__(self) -> None:
            self._queue, self._opened = select.kqueue(), list[int]()
            self.descriptor = self._queue.fileno()

        def replace(self, paths: Iterable[str]) -> None:
            self._forget()
            notes = select.KQ_NOTE_WRITE | select.KQ_NOTE_ATTRIB | select.KQ_NOTE_DELETE
            notes |= select.KQ_NOTE_RENAME | select.KQ_NOTE_REVOKE
            flags = select.KQ_EV_ADD | select.KQ_EV_CLEAR
            for path in paths:
                self._opened.append(opened := os.open(path, os.O_EVTONLY | os.O_NONBLOCK))
                event = select.kevent(opened, select.KQ_FILTER_VNODE, flags, notes)
                self._queue.control([event], 0)

        def close(self) -> None:
            self._forget()
            self._queue.close()

        def _forget(self) -> None:
            """Close the files, which takes their events out of the queue too."""
            while self._opened:
                os.close(self._opened.pop())

    def is_local(path: str) -> bool:
        """Tell whether only this machine can change a path, so that every change is announced."""
        return os.major(os.stat(path).st_dev) == _DISKS
