"""The process that waits for a model, since the run can have no threads.

It gets (job,) on its channel, and sends back (succeeded, reply or error). When the channel ends,
because the run has given up or is gone, it ends at once with all that it started.
"""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.system import SYSTEM
from enclave_tui.process.channel import receive, send

IDLE_SECONDS = 60
MAX_REPLY_BYTES = 1 << 20
TOO_LONG = "The judge's reply is longer than the limit of 1 MiB."

_threads = ThreadPoolExecutor(4)


def main() -> None:
    try:
        (_serve_as_subreaper if SYSTEM == "linux" else _serve)()
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)


def _serve() -> None:
    while message := receive(0):
        _threads.submit(_answer, *message)


def _serve_as_subreaper() -> None:
    """Serves, and then also kills the descendants that have left our process group."""
    from enclave_tui.process.linux.processes import become_subreaper, kill_descendants

    become_subreaper()
    try:
        _serve()
    finally:
        while True:
            # The thread that waits for the program may collect it first.
            with suppress(ChildProcessError):
                kill_descendants()
                break


def _answer(job: dict[str, Any]) -> None:
    try:
        send(1, True, _run_program(**job) if "argv" in job else _ask_server(**job))
    except EnclaveError as error:
        send(1, False, str(error))
    except Exception as error:
        send(1, False, f"The judge failed: {type(error).__name__}: {error}")


def _ask_server(setup: tuple[Any, ...], instructions: str, request: str, seconds: float) -> str:
    from enclave_tui.judge.http_call import ask_server
    from enclave_tui.judge.setup import Setup

    return ask_server(Setup(*setup), instructions, request, seconds)


def _run_program(argv: list[str], environment: dict[str, str], stdin: str) -> str:
    """Runs the judge's program in /, as agents take instructions from the folders above them."""
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(
            argv, env=environment, cwd="/", stdin=pipe, stdout=pipe, stderr=pipe
        )
    except OSError as error:
        raise EnclaveError(f"Can't start the judge's program: {error.strerror}.") from None
    assert process.stdin and process.stdout and process.stderr
    _threads.submit(_feed, process.stdin, stdin)
    complaint = _threads.submit(_last_line, process.stderr)
    output = process.stdout.read(MAX_REPLY_BYTES + 1)
    if len(output) > MAX_REPLY_BYTES:
        raise EnclaveError(TOO_LONG)
    text = output.decode(errors="replace")
    if status := process.wait():
        said = complaint.result() or text.strip() or "nothing"
        raise EnclaveError(f"The judge's program ended with status {status}. It said: {said}")
    return text


def _feed(stream: IO[bytes], text: str) -> None:
    with stream:
        stream.write(text.encode())


def _last_line(stream: IO[bytes]) -> str:
    last = b""
    while line := stream.readline(MAX_REPLY_BYTES):
        last = line.strip() or last
    return last.decode(errors="replace")
