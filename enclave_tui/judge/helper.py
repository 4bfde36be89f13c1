"""The process that waits for a model, since the run can have no threads.

It reads one job a line, and answers each with {"text": …} or {"error": …}. When its input ends,
because the run has given up or is gone, it ends at once with all that it started.
"""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any

from enclave_tui.base.errors import EnclaveError

IDLE_SECONDS = 60
MAX_REPLY_BYTES = 1 << 20
TOO_LONG = "The judge's reply is longer than the limit of 1 MiB."

_threads = ThreadPoolExecutor(4)


def main() -> None:
    if sys.platform == "linux":
        from enclave_tui.process.linux.processes import become_subreaper

        become_subreaper()
    try:
        for line in sys.stdin.buffer:
            _threads.submit(_answer, json.loads(line))
    finally:
        _end_everything()


def _end_everything() -> None:
    try:
        if sys.platform == "linux":
            from enclave_tui.process.linux.processes import kill_descendants

            while True:
                # The thread that waits for the program may collect it first.
                with suppress(ChildProcessError):
                    return kill_descendants()
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)


def _answer(job: dict[str, Any]) -> None:
    try:
        answer = {"text": _run_program(**job) if "argv" in job else _ask_server(**job)}
    except EnclaveError as error:
        answer = {"error": str(error)}
    except Exception as error:
        answer = {"error": f"The judge failed: {type(error).__name__}: {error}"}
    print(json.dumps(answer), flush=True)


def _ask_server(setup: list[Any], instructions: str, request: str, seconds: float) -> str:
    from enclave_tui.judge.http_call import ask_server
    from enclave_tui.judge.setup import Setup

    return ask_server(Setup(*setup), instructions, request, seconds)


def _run_program(argv: list[str], environment: dict[str, str], stdin: str) -> str:
    """In /, because agents take settings and instructions from every folder above their own."""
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
