"""The process that resolves names for a run. It gets (name,) and sends back (name, Found)."""

import os
import socket
import threading

from enclave_tui.process.channel import receive, send

_MAX_ADDRESSES = 32
_THREADS = 32

# The addresses, or why there are none.
Found = list[str] | str


def main(channel: int = 0) -> None:
    from concurrent.futures import ThreadPoolExecutor

    sending, pool = threading.Lock(), ThreadPoolExecutor(_THREADS)

    def answer(name: str) -> None:
        found = _look_up(name)
        with sending:
            send(channel, name, found)

    while message := receive(channel):
        pool.submit(answer, *message)
    os._exit(0)  # Without waiting for look-ups that nobody wants now.


def _look_up(name: str) -> Found:
    try:
        results = socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM)
    except OSError as error:
        return error.strerror or str(error)
    return list(dict.fromkeys(str(result[4][0]) for result in results))[:_MAX_ADDRESSES]
