"""Carries messages between a run and its helpers. End-of-file means that the peer is gone."""

import _socket
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def encode(*message: object) -> bytes:
    body = marshal.dumps(message)  # type: ignore[arg-type]
    return len(body).to_bytes(4, "big") + body


def send(descriptor: int, *message: object) -> None:
    """Sends one message. It ignores a peer that has gone, which the next read will notice."""
    data = encode(*message)
    try:
        while data:
            data = data[os.write(descriptor, data) :]
    except (BrokenPipeError, ConnectionResetError):
        pass


def receive(descriptor: int) -> "tuple[Any, ...]":
    """Returns the next message, or an empty one at end-of-file."""
    try:
        size = int.from_bytes(_read_exactly(descriptor, 4), "big")
        return tuple(marshal.loads(_read_exactly(descriptor, size)))
    except (EOFError, ConnectionResetError):
        return ()


def send_fd(channel: int, descriptor: int) -> None:
    """Gives the peer a descriptor, and closes ours."""
    sender = _socket.socket(fileno=os.dup(channel))
    attached = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor.to_bytes(4, sys.byteorder))]
    try:
        sender.sendmsg([b"\0"], attached)
    finally:
        sender.close()
        os.close(descriptor)


def receive_fd(channel: int) -> int:
    """Returns the descriptor that the peer sent. Raises EOFError when the peer has gone."""
    receiver = _socket.socket(fileno=os.dup(channel))
    try:
        attached = receiver.recvmsg(1, _socket.CMSG_SPACE(4))[1]
    finally:
        receiver.close()
    if not attached:
        raise EOFError
    descriptor = int.from_bytes(attached[0][2], sys.byteorder)
    os.set_inheritable(descriptor, False)
    return descriptor


def _read_exactly(descriptor: int, size: int) -> bytes:
    data = b""
    while len(data) < size:
        more = os.read(descriptor, size - len(data))
        if not more:
            raise EOFError
        data += more
    return data
