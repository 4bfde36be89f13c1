"""An approved command, running on the host under a reaper of its own."""

import asyncio
import os
from collections.abc import Callable, Mapping

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import real_path, safe_search_path
from enclave_tui.base.pipes import PIPE_BYTES
from enclave_tui.decision.kinds import HostCommand
from enclave_tui.guard.host_command import find_program
from enclave_tui.policy.environment import judges_own_key
from enclave_tui.policy.policy import Policy
from enclave_tui.process.channel import receive, receive_fd, send
from enclave_tui.process.children import shell_status
from enclave_tui.process.forks import fork_reaper
from enclave_tui.process.waiting import next_message
from enclave_tui.protocol.peers import RUN_MARKER


class HostProcess:
    def __init__(
        self,
        policy: Policy,
        run_id: str,
        command: HostCommand,
        *,
        hold: bool = False,
        inherited: Mapping[str, str] = os.environ,
    ) -> None:
        self._timeout = command.timeout
        environment = dict(inherited)
        environment.pop(judges_own_key(policy.settings), None)
        program = command.program
        if not command.digest:
            # By the name it was found under, which some programs look at.
            program = find_program(command.argv[0], command.dir)
            # Otherwise the sandbox could supply the `node` of a `#!/usr/bin/env node`.
            environment["PATH"] = safe_search_path(policy.can_influence)
            if real_path(program) != command.program or policy.can_influence(program):
                raise EnclaveError("the program changed while it waited. Ask again.")
        environment |= {"PWD": command.dir, **command.env, RUN_MARKER: run_id}

        (their_in, self.stdin), (self.stdout, their_out), (self.stderr, their_err) = (
            os.pipe() for _ in range(3)
        )
        try:
            _, self._reaper = fork_reaper([their_in, their_out, their_err])
        finally:
            for descriptor in (their_in, their_out, their_err):
                os.close(descriptor)
        job = {
            "programs": [program],
            "argv": command.argv,
            "environment": environment,
            "folder": command.dir,
            "foreground": False,
            "ignored_signals": [],
            "spare_helpers": True,
            "hold": hold,
        }
        send(self._reaper, "start", job)
        # Where its execve calls arrive. A reaper that can't hold them ends, and runs nothing.
        self.listener: int | None = None
        if hold and receive(self._reaper) == ("holding", ""):
            self.listener = receive_fd(self._reaper)

    def signal(self, number: int) -> None:
        if self._reaper >= 0:
            send(self._reaper, "signal", int(number))

    async def wait(self) -> int:
        """Return its exit status. A timeout or a cancellation ends it and all that it started."""
        try:
            async with asyncio.timeout(self._timeout):
                while message := await next_message(self._reaper):
                    match message:
                        case ("exited", int(status)):
                            return shell_status(status)
        except TimeoutError:
            raise EnclaveError(
                f"the command timed out after {self._timeout:g} seconds. --timeout allows more."
            ) from None
        finally:
            os.close(self._reaper)
            self._reaper = -1
        raise EnclaveError("the process that supervised the command was killed.")

    def close_stdin(self) -> None:
        os.close(self.stdin)

    def read_output(self, on_output: Callable[[int, bytes], None]) -> None:
        """Pass on the output, with 1 or 2 for its stream, until every writer has gone."""
        self._on_output = on_output
        self._open = {1: self.stdout, 2: self.stderr}
        for stream, descriptor in self._open.items():
            os.set_blocking(descriptor, False)
            asyncio.get_running_loop().add_reader(descriptor, self._read, stream)

    def flush_output(self) -> None:
        """Take what the pipes hold now, without waiting for a helper that keeps them open."""
        for stream in list(self._open):
            self._read(stream)

    def _read(self, stream: int) -> None:
        try:
            data = os.read(self._open[stream], PIPE_BYTES)
        except BlockingIOError:
            return
        if data:
            self._on_output(stream, data)
        else:
            asyncio.get_running_loop().remove_reader(self._open[stream])
            os.close(self._open.pop(stream))
