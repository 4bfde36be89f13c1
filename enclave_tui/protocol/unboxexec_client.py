"""The client that runs inside the sandbox. An agent calls it often, so it imports next to nothing.

`json`, `socket` and `signal` each cost about as much as starting Python; their C halves don't.
"""

import _socket
import os
import select
import sys

from enclave_tui.base.json_text import json_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any
else:
    import _signal as signal

_CHUNK, _USUAL_PIPE_BYTES = 1 << 20, 1 << 16
FORWARDED_SIGNALS = (
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM),
    *(signal.SIGUSR1, signal.SIGUSR2),
)
_SUCCESS = b'{"stdout": "", "stderr": "", "exit_code": 0, "error": ""}\n'


def unboxexec(
    argv: list[str], folder: str = "", env: dict[str, str] | None = None, timeout: int = 0
) -> int:
    # Until the command starts, Ctrl-C ends us quietly, and that withdraws the request.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        command = {"command": argv[0], "args": argv[1:], "dir": os.path.abspath(folder)}
        options = {"env": env or {}, "timeout": timeout, "stream": True}
        reply = exchange(json_text({**command, **options}))
    except OSError as error:
        reply = {"error": error.strerror}
    # Only upstream's daemon sends output this way.
    write_all(1, reply.get("stdout", "").encode())
    write_all(2, reply.get("stderr", "").encode())
    if reply.get("error"):
        write_all(2, f"enclave unboxexec: {reply['error']}\n".encode(errors="replace"))
        return 1
    return int(reply.get("exit_code", 0))


def connect() -> _socket.socket:
    """Connects to the run that we are in."""
    path = os.environ.get("ENCLAVE_UNBOXEXEC_SOCK")
    if not path:
        raise OSError(0, "ENCLAVE_UNBOXEXEC_SOCK is not set: this works only inside `enclave run`.")
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.connect(path)
    except OSError as error:
        raise OSError(0, f"can't reach the run at {path} ({error}). Has it ended?") from None
    return connection


def exchange(request: str) -> "dict[str, Any]":
    """Sends one JSON object to the run, and returns its reply."""
    connection = connect()
    try:
        connection.sendall(request.encode() + b"\n")
    except BrokenPipeError:
        pass  # The reply says why.
    data, attached, _, _ = connection.recvmsg(1, _socket.CMSG_SPACE(3 * 4))
    if attached:
        _relay(connection, *memoryview(attached[0][2]).cast("i"))
        data = b""
    chunks = [data]
    while not chunks[-1].endswith(b"\n") and (more := connection.recv(_CHUNK)):
        chunks.append(more)
    connection.close()
    line = b"".join(chunks)
    if line == _SUCCESS:
        return {}
    import json

    try:
        return dict(json.loads(line))
    except ValueError:
        raise OSError(0, "the run ended before it replied.") from None


def _relay(connection: _socket.socket, stdin: int, stdout: int, stderr: int) -> None:
    """Copies input and output until the reply comes. The pipes may stay open much longer."""

    def forward(number: int, _: object) -> None:
        connection.send(bytes([number]))

    for number in FORWARDED_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, forward)
    # In the background, reading the terminal should end the input and not stop us.
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    outputs = {stdout: 1, stderr: 2}
    os.set_blocking(stdin, False)
    unsent, input_open = b"", sys.stdin is not None
    if not input_open:
        os.close(stdin)
    while True:
        sources = [connection.fileno(), *outputs, *([0] if input_open and not unsent else [])]
        readable, _, _ = select.select(sources, [stdin] if unsent else [], [])
        finished = connection.fileno() in readable
        if finished:
            readable, _, _ = select.select(list(outputs), [], [], 0)
        for pipe in [pipe for pipe in outputs if pipe in readable]:
            data = os.read(pipe, _CHUNK)
            write_all(outputs[pipe], data)
            if not data:
                del outputs[pipe]
            elif len(data) == _USUAL_PIPE_BYTES:
                from enclave_tui.base.pipes import enlarge_pipe

                enlarge_pipe(pipe)
                enlarge_pipe(outputs[pipe])
        if finished:
            return
        try:
            if 0 in readable and input_open and not (unsent := os.read(0, 1 << 16)):
                raise EOFError
            if unsent:
                unsent = unsent[os.write(stdin, unsent) :]
        except BlockingIOError:
            continue
        except (EOFError, OSError):
            unsent, input_open = b"", False
            os.close(stdin)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
        except BrokenPipeError:
            # As SIGPIPE would. The run then ends the command.
            os._exit(141)
