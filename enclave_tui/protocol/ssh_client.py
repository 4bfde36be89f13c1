"""Git's ssh inside a sandbox. It joins git to the ssh that the run starts on the host.

After its request and the run's first frame, it sends plain bytes. The run sends frames: a stream's
number, four bytes of length, and the data.
"""

import os
import select
import sys

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import socket
from enclave_tui.base.json_text import json_text
from enclave_tui.protocol.stand_in import reporting, run_real
from enclave_tui.protocol.unboxexec_client import connect, write_all

STATUS, OUTPUT, ERRORS = 0, 1, 2
# ssh's own status for a failure.
FAILED = 255
_CHUNK = 1 << 18
_INSIDE = ("localhost", "127.0.0.1", "::1")


def frame(stream: int, data: bytes) -> bytes:
    return bytes([stream]) + len(data).to_bytes(4) + data


def main() -> int:
    return reporting(_connect, FAILED)


def _connect() -> int:
    *options, server, command = ["", "", *sys.argv[1:]]
    if server.rpartition("@")[2] in _INSIDE:
        return run_real("ssh")
    port = options[options.index("-p") + 1] if "-p" in options[:-1] else "0"
    request = {
        "attach": "credentials",
        "server": server,
        "port": int(port) if port.isdecimal() else -1,
        "command": command,
        "version_2": "version=2" in os.environ.get("GIT_PROTOCOL", ""),
    }
    connection = connect()
    connection.sendall(json_text(request).encode() + b"\n")
    return _relay(connection)


def _relay(connection: socket.socket) -> int:
    run, unsent, received = connection.fileno(), b"", b""
    connection.setblocking(False)
    parent, has_answered, input_open = os.getppid(), False, True
    # Leaving with git withdraws a request that waits.
    while os.getppid() == parent:
        sources = [run, *([0] if has_answered and input_open and not unsent else [])]
        readable, writable, _ = select.select(sources, [run] if unsent else [], [], 0.2)
        try:
            if writable:
                unsent = unsent[connection.send(unsent) :]
            if 0 in readable and not (unsent := os.read(0, _CHUNK)):
                input_open = False
                connection.shutdown(socket.SHUT_WR)
        except BlockingIOError:
            pass
        except OSError:
            unsent, input_open = b"", False  # The run's last frames say why.
        if run not in readable:
            continue
        if not (data := connection.recv(_CHUNK)):
            raise EnclaveError("the run ended the connection.")
        has_answered, received = True, received + data
        while len(received) >= (end := 5 + int.from_bytes(received[1:5])):
            if received[0] == STATUS:
                return received[5]
            write_all(received[0], received[5:end])
            received = received[end:]
    return FAILED
