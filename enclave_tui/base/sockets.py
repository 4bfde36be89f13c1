"""Unix sockets, through the C module: `socket` is slow to import."""

import _socket
import os


def listen_at(path: str) -> _socket.socket:
    """The path appears only once it accepts, so one that refuses is always a dead one."""
    listener = _socket.socket(_socket.AF_UNIX)
    listener.bind(f"{path}~")
    listener.listen(512)
    os.rename(f"{path}~", path)
    return listener
