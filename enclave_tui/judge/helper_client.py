"""The run's end of a helper."""

import asyncio
import json
import os
import socket
import subprocess
from collections.abc import Mapping

from enclave_tui.base.errors import EnclaveError
from enclave_tui.sandbox.prepare import isolated_python


class Helper:
    """A new interpreter, not a fork: the panel has threads, and macOS can't resolve in a fork."""

    def __init__(self) -> None:
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                isolated_python("enclave_tui.judge.helper"),
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                cwd=os.sep,
                start_new_session=True,
            )
        self._channel.setblocking(False)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    async def ask(self, job: Mapping[str, object]) -> dict[str, str]:
        loop = asyncio.get_running_loop()
        await loop.sock_sendall(self._channel, json.dumps(job).encode() + b"\n")
        line = bytearray()
        while not line.endswith(b"\n"):
            if not (more := await loop.sock_recv(self._channel, 1 << 16)):
                raise EnclaveError("The process that asks the judge was killed.")
            line += more
        return dict(json.loads(line))

    def close(self) -> None:
        self._channel.close()
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            pass  # It is still starting, and ends as soon as it reads.
