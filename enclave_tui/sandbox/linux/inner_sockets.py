"""Makes sockets in a sandbox's network that need its owner's powers."""

import _socket
import ctypes
import errno
import os
import struct
from collections.abc import Callable

from enclave_tui.process.channel import receive, receive_fd, send, send_fd
from enclave_tui.process.forks import fork_quiet_helper
from enclave_tui.process.linux.libc import call
from enclave_tui.sandbox.linux.mounts import join_owner

CLONE_NEWNET, _SO_ATTACH_FILTER = 0x40000000, 26
_RESET_AND_ACK = 0x14
# The most packets that one call reads. The kernel drops what its buffer can't hold.
_BATCH = 1000
_IPV4_HEADER_BYTES = 20


def made_inside(init_pid: int, make: Callable[[], list[int]]) -> list[int]:
    """Return the descriptors that `make` gives in that sandbox's network, or raise its OSError."""
    channel = fork_quiet_helper(lambda channel: _helper(channel, init_pid, make))
    try:
        match receive(channel):
            case ("made", count):
                return [receive_fd(channel) for _ in range(count)]
            case ("failed", number):
                raise OSError(number, os.strerror(number))
        raise OSError(errno.ESRCH, "its helper was killed")
    finally:
        os.close(channel)


def _helper(channel: int, init_pid: int, make: Callable[[], list[int]]) -> None:
    try:
        join_network(init_pid)
        made = make()
    except OSError as error:
        send(channel, "failed", error.errno)
        return
    send(channel, "made", len(made))
    for descriptor in made:
        send_fd(channel, descriptor)


def join_network(init_pid: int) -> None:
    call("setns", join_owner(f"/proc/{init_pid}/ns/net"), CLONE_NEWNET)


def reset_readers() -> list[int]:
    """Open a raw socket for each IP version, which gets the resets that refuse a connection."""
    readers = []
    # Only for IPv4 does a packet start with the IP header.
    for family, start in ((_socket.AF_INET, _IPV4_HEADER_BYTES), (_socket.AF_INET6, 0)):
        try:
            reader = _socket.socket(family, _socket.SOCK_RAW, _socket.IPPROTO_TCP)
        except OSError as error:
            if error.errno != errno.EAFNOSUPPORT:
                raise
        else:
            _keep_only_refusals(reader, start)
            reader.setblocking(False)
            readers.append(reader.detach())
    return readers


def _keep_only_refusals(reader: _socket.socket, start: int) -> None:
    """Attach a filter that keeps a refusal up to its source port, so traffic never wakes us."""
    load_byte, load_word, jump_if_equal, keep = 0x30, 0x20, 0x15, 0x06
    steps = [
        (load_byte, 0, 0, start + 13),
        (jump_if_equal, 0, 3, _RESET_AND_ACK),
        # A reset that ends a connection has a sequence number.
        (load_word, 0, 0, start + 4),
        (jump_if_equal, 0, 1, 0),
        (keep, 0, 0, start + 2),
        (keep, 0, 0, 0),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    reader.setsockopt(_socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)


def refused_ports(reader: int) -> list[int]:
    """Return the port of each refusal that one of `reset_readers` holds."""
    ports: list[int] = []
    try:
        while len(ports) < _BATCH:
            ports.append(int.from_bytes(os.read(reader, 64)[-2:], "big"))
    except BlockingIOError:
        pass
    return ports
