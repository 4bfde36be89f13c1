"""Listens on the loopback, through the C module because `socket` is slow to import."""

import _socket
import errno
import os

LOOPBACK = {_socket.AF_INET: "127.0.0.1", _socket.AF_INET6: "::1"}
LOCALHOST = ("localhost", "127.0.0.1", "::1")
FIRST_UNPRIVILEGED = 1024
_NO_IPV6 = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL)


def listen_on(port: int, family: int = _socket.AF_INET) -> _socket.socket:
    listener = _socket.socket(family)
    try:
        listener.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)
        listener.bind((LOOPBACK[family], port))
        listener.listen(1024)
    except OSError:
        listener.close()
        raise
    return listener


def listen_on_localhost(port: int) -> list[int]:
    """Listens on IPv4 and IPv6 or on neither, so that `localhost` can't mean two servers."""
    first = listen_on(port).detach()
    try:
        return [first, listen_on(port, _socket.AF_INET6).detach()]
    except OSError as error:
        if error.errno in _NO_IPV6:
            return [first]
        os.close(first)
        raise
