"""The run's end of the execve filter: calls come in, and wait for an answer."""

import contextlib
import fcntl
import os
import select
import struct
from typing import NamedTuple

from enclave_tui.base.fast_imports import socket
from enclave_tui.process.forks import fork_helper
from enclave_tui.process.linux import libc
from enclave_tui.process.linux.exec_filter import EXEC_CALLS
from enclave_tui.process.linux.seccomp import X32_BIT

_RECEIVE, _SEND, _IS_VALID, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082102, 0x40082104
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_CONTINUE = _SYNC_WAKE_UP = 1
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274, "riscv64": 274}
_WIDE_ABI = 0x80000000
# No descriptor has this number, so a late answer reaches no other file.
_CLOSED = 2**31 - 1
CURRENT_FOLDER = -100
# The kernel makes the call again once it has dealt with a signal.
RESTART = 513


class Call(NamedTuple):
    id: int
    thread: int
    # The bytes in a pointer.
    width: int
    # The descriptor that a relative path starts from.
    start: int
    # Addresses in the caller.
    path: int
    argv: int
    environment: int


class Listener:
    """Receives paused calls through an idle helper, as a signal fails a call not yet received."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        # Linux 6.6 and later then run the helper at once, on the caller's processor.
        with contextlib.suppress(OSError):
            fcntl.ioctl(descriptor, _SET_FLAGS, _SYNC_WAKE_UP)
        # This becomes readable when calls have arrived.
        self.channel = fork_helper(_pass_on_calls, [descriptor] * 3)[1]

    def receive(self, most: int = 64) -> list[Call]:
        """Returns the calls that have arrived, whole, or none once the helper has ended."""
        data = os.read(self.channel, most * _NOTIFICATION.size)
        return [_call(*fields) for fields in _NOTIFICATION.iter_unpack(data)]

    def peek(self) -> Call | None:
        """Returns the next call without taking it, or None once the helper has ended."""
        with contextlib.closing(socket.socket(fileno=os.dup(self.channel))) as channel:
            data = channel.recv(_NOTIFICATION.size, socket.MSG_PEEK)
        return _call(*_NOTIFICATION.unpack(data)) if data else None

    def is_waiting(self, call: Call) -> bool:
        """Tells whether a call still waits, which proves that its pid has not been reused."""
        return self._ask_kernel(_IS_VALID, struct.pack("Q", call.id))

    def answer(self, call: Call, error: int = 0) -> None:
        """Fails a call with an error, or lets it go ahead when there is none."""
        self._ask_kernel(_SEND, _RESPONSE.pack(call.id, 0, -error, 0 if error else _CONTINUE))

    def _ask_kernel(self, request: int, data: bytes) -> bool:
        """Sends an ioctl. Returns False when the caller has gone, or has had its answer."""
        while True:
            try:
                fcntl.ioctl(self._descriptor, request, data)
            except InterruptedError:
                continue  # A lost answer would hold its caller for good.
            except OSError:
                return False
            return True

    def close(self) -> None:
        """Stops listening. From then on, every execve fails."""
        os.close(self.channel)
        os.close(self._descriptor)
        self._descriptor = _CLOSED


def _pass_on_calls(channel: int) -> None:
    listener, buffer = 0, bytes(_NOTIFICATION.size)
    _ask_for_short_turns()
    waiting = select.poll()
    for descriptor in (listener, channel):
        waiting.register(descriptor, select.POLLIN)
    # Anything else means that the run has gone, or that no process is left to call.
    while waiting.poll() == [(listener, select.POLLIN)]:
        try:
            os.write(channel, fcntl.ioctl(listener, _RECEIVE, buffer))
        except (FileNotFoundError, InterruptedError):
            continue  # The caller was killed.


def _ask_for_short_turns() -> None:
    """Asks for short time slices, so that from Linux 6.12 we overtake a busy process."""
    number = _SCHED_SETATTR.get(os.uname().machine)
    attributes = struct.pack("IIQiIQQQ", 48, os.SCHED_OTHER, 0, os.nice(0), 0, 100_000, 0, 0)
    with contextlib.suppress(OSError):
        if number:
            libc.call("syscall", number, 0, attributes, 0)


def _call(call_id: int, thread: int, _: int, number: int, architecture: int, *rest: int) -> Call:
    wide = architecture & _WIDE_ABI and not number & X32_BIT
    words = [word if wide else word & 0xFFFFFFFF for word in rest[1:]]
    start = CURRENT_FOLDER
    if EXEC_CALLS[architecture].index(number) % 2:
        start = struct.unpack("i", struct.pack("I", words.pop(0) & 0xFFFFFFFF))[0]
    return Call(call_id, thread, 8 if wide else 4, start, *words[:3])
