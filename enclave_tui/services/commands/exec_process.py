"""Looks into a process that waits in execve."""

import contextlib
import ctypes
import errno
import os
import signal
import struct
from typing import NamedTuple

from enclave_tui.process.linux.libc import call
from enclave_tui.process.linux.processes import read_proc, stat_fields

_PAGE = 4096
# The kernel's own limits, on one argument and on all of them.
_MAX_STRING, _MAX_STRINGS = 32 * os.sysconf("SC_PAGESIZE"), 6 << 20


class Process(NamedTuple):
    pid: int
    parent: int
    # In clock ticks. With it, the number names one process for good.
    started: int
    # The same in a fork, and new after every execve. Empty when it can't be read.
    image: tuple[object, ...]
    # Where its arguments start and end, and where its variables end.
    strings: tuple[int, int, int]

    @property
    def identity(self) -> tuple[int, int]:
        return self.pid, self.started


class Memory:
    """Reads a process's memory. Unlike /proc/PID/mem, it works on one that is not dumpable."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._pages: dict[int, bytes] = {}

    def read(self, address: int, size: int) -> bytes:
        buffer = ctypes.create_string_buffer(size)
        local = struct.pack("PN", ctypes.addressof(buffer), size)
        remote = struct.pack("PN", address, size)
        count = call("process_vm_readv", self._pid, local, 1, remote, 1, 0)
        return buffer.raw[:count]

    def _page_of(self, address: int) -> tuple[bytes, int]:
        offset = address % _PAGE
        if (start := address - offset) not in self._pages:
            self._pages[start] = self.read(start, _PAGE)
        return self._pages[start], offset

    def string(self, address: int) -> str:
        data = b""
        while len(data) < _MAX_STRING:
            page, offset = self._page_of(address + len(data))
            if (end := page.find(0, offset)) >= 0:
                return os.fsdecode(data + page[offset:end])
            data += page[offset:]
        raise OSError(errno.E2BIG, os.strerror(errno.E2BIG))

    def strings(self, address: int, width: int) -> list[str]:
        found: list[str] = []
        size = 0
        while address:
            page, offset = self._page_of(address)
            pointer = page[offset : offset + width]
            if len(pointer) < width:
                pointer = self.read(address, width)
            if not any(pointer):
                break
            found.append(self.string(int.from_bytes(pointer, "little")))
            address, size = address + width, size + len(found[-1]) + 1 + width
            if size > _MAX_STRINGS:
                raise OSError(errno.E2BIG, os.strerror(errno.E2BIG))
        return found


def _status(status: bytes, name: bytes, base: int = 10) -> int:
    return int(status.partition(b"\n" + name + b":")[2].partition(b"\n")[0], base)


def process_of(thread: int) -> Process:
    return process(_status(read_proc(thread, "status"), b"Tgid"))


def process(pid: int) -> Process:
    fields = stat_fields(pid)
    arguments = int(fields[48])
    image: tuple[object, ...] = ()
    with contextlib.suppress(OSError):
        # Its addresses are random. Where that is switched off, the kernel's random bytes lie
        # just below the arguments.
        below = Memory(pid).read(max(arguments - 48, 0), 48)
        image = (fields[26], fields[28], fields[47], below)
    strings = (arguments, int(fields[49]), int(fields[51]))
    return Process(pid, int(fields[4]), int(fields[22]), image, strings)


def origin_of(found: Process) -> tuple[str, list[str]]:
    """Returns the path and the words of the execve that made a process's image."""
    memory, (start, end, variables_end) = Memory(found.pid), found.strings
    words = memory.read(start, min(max(end - start, 0), _MAX_STRINGS))
    return memory.string(variables_end), os.fsdecode(words).split("\0")[:-1]


def pending_signals(thread: int) -> set[int]:
    """Returns the signals that a thread would act on, if it weren't waiting for us."""
    status = read_proc(thread, "status")
    pending = _status(status, b"SigPnd", 16) | _status(status, b"ShdPnd", 16)
    pending &= ~_status(status, b"SigBlk", 16)
    return {number for number in range(1, signal.NSIG) if pending >> (number - 1) & 1}


def standard_error_of(pid: int) -> int:
    """Copies a process's standard error, so that our write does only what its own could."""
    handle = call("pidfd_open", pid, 0)
    try:
        return call("pidfd_getfd", handle, 2, 0)
    finally:
        os.close(handle)
