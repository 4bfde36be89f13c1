"""Gets secrets from the host's variables and programs."""

import asyncio
import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from enclave_tui.base.errors import EnclaveError
from enclave_tui.credentials.tokens import Token
from enclave_tui.run.supervisor import Run

if TYPE_CHECKING:
    from enclave_tui.run.host_process import HostProcess

COMMAND_SECONDS = 30
# How long a command's answer is used. A server's 401 ends that sooner.
KEPT_SECONDS = 300
MAX_SECRET_BYTES = 16 << 10
# Anything else could add a header, or end the head.
IS_SECRET = re.compile(rb"[ -~]{1,%d}" % MAX_SECRET_BYTES).fullmatch


def start_on_host(
    run: Run, command: Sequence[str], more: Mapping[str, str], seconds: float
) -> "HostProcess":
    """Starts a program on the host, where no run can steer it."""
    from enclave_tui.decision.kinds import HostCommand
    from enclave_tui.judge.program import host_program
    from enclave_tui.run.host_process import HostProcess

    argv, environment = host_program(run.policy, command, "The program", "the setting")
    job = HostCommand(argv, os.path.realpath(argv[0]), "/", dict(more), seconds)
    return HostProcess(run.policy, run.id, job, inherited=environment)


async def host_output(
    run: Run,
    command: Sequence[str],
    stdin: bytes = b"",
    more: Mapping[str, str] = {},
    statuses: Sequence[int] = (0,),
) -> bytes:
    """Runs a program as `start_on_host` does, and returns the start of its output.

    `stdin` must fit in a pipe. An EnclaveError holds nothing that the program printed.
    """
    process, output = start_on_host(run, command, more, COMMAND_SECONDS + 1), bytearray()

    def keep(stream: int, data: bytes) -> None:
        if stream == 1 and len(output) <= MAX_SECRET_BYTES:
            output.extend(data)

    if stdin:
        os.write(process.stdin, stdin)
    process.close_stdin()
    process.read_output(keep)
    try:
        async with asyncio.timeout(COMMAND_SECONDS):
            status = await process.wait()
    except TimeoutError:
        raise EnclaveError(f"It didn't answer in {COMMAND_SECONDS} seconds.") from None
    process.flush_output()
    if status not in statuses:
        raise EnclaveError(f"It ended with status {status}. Run it on the host to see why.")
    return bytes(output)


class Source:
    """A token's secret, fetched at its first use."""

    def __init__(self, run: Run, token: Token) -> None:
        self._run, self._token = run, token
        self._lock = asyncio.Lock()
        self._secret, self._problem, self._until = b"", "", 0.0

    async def secret(self) -> bytes:
        """Returns the secret, or raises an EnclaveError that names its source."""
        if time.monotonic() >= self._until:
            async with self._lock:
                if time.monotonic() >= self._until:
                    await self._fetch()
        if self._problem:
            token = self._token
            raise EnclaveError(f"{token.name} got no secret from {token.source}. {self._problem}")
        return self._secret

    def expire(self) -> None:
        self._until = 0

    async def _fetch(self) -> None:
        token, self._problem = self._token, ""
        try:
            if token.from_command:
                self._secret = (await host_output(self._run, token.from_command)).strip()
            else:
                self._secret = os.fsencode(os.environ.get(token.from_env, "")).strip()
        except EnclaveError as error:
            self._problem = str(error)
        else:
            if not self._secret:
                self._problem = "It gave nothing. Log in or set it on the host, and try again."
            elif not IS_SECRET(self._secret):
                self._problem = "A secret is one line of ASCII, of at most 16 KiB."
        # Requests that waited for a failure share it, and don't each run the command in turn.
        self._until = time.monotonic() + (1 if self._problem else KEPT_SECONDS)
