"""The panel's end of a pane: starts or finds its server, and follows it on the asyncio loop."""

import asyncio
import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from enclave_tui.process.channel import receive, send
from enclave_tui.process.forks import channel_pair
from enclave_tui.protocol.pane_records import PaneRecord
from enclave_tui.sandbox.prepare import isolated_python
from enclave_tui.terminal.link import Link, Size

GRACE_SECONDS = 3.0
"""How long a command may outlive its hangup."""
TURN_SECONDS = 0.004
"""How long output may keep the loop before everything else gets a turn."""

Handler = Callable[[tuple[Any, ...]], Iterator[object]]


def run_command(flags: Sequence[str], command: Sequence[str]) -> list[str]:
    """Return the `enclave run` that a pane starts."""
    # -P: a module planted in the workspace must not be imported on the host.
    return [sys.executable, "-P", "-m", "enclave_tui", "run", *flags, "--", *command]


def start_pane_server(
    argv: Sequence[str], cwd: str, env: Mapping[str, str], size: Size, pane: PaneRecord | None
) -> tuple[int, int]:
    """Return the command's process id and a connection. Raises OSError if it can't start.

    Only a command that has a record outlives the connection.
    """
    ours, theirs = channel_pair()
    try:
        try:
            server = subprocess.Popen(
                [*isolated_python("enclave_tui.terminal.pane_server"), str(theirs)],
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs],
                start_new_session=True,
            )
        finally:
            os.close(theirs)
        threading.Thread(target=server.wait, name="pane-wait", daemon=True).start()
        send(ours, list(argv), cwd, dict(env), size, GRACE_SECONDS, pane and pane._asdict())
        match receive(ours):
            case ("started", pid):
                return pid, ours
            case ("failed", *error):
                raise OSError(*error)
        raise OSError(0, "the pane's server ended at once")
    except BaseException:
        os.close(ours)
        raise


class Connection:
    def __init__(self, pid: int, descriptor: int) -> None:
        self.pid = pid
        self._loop = asyncio.get_running_loop()
        self._link = Link(descriptor)
        self._open = True
        self._is_paused = False
        self._handle: Handler | None = None
        self._messages: deque[tuple[Any, ...]] = deque()
        self._steps: Iterator[object] = iter(())

    def listen(self, handle: Handler) -> None:
        """Start reading. `handle` yields wherever it can pause, and must close us at the end."""
        self._handle = handle
        self._resume()

    def pause(self, seconds: float) -> None:
        """Handle no more messages until `resume`, or for this long at most."""
        self._is_paused = True
        self._loop.remove_reader(self._link.descriptor)
        self._loop.call_later(seconds, self.resume)

    def resume(self) -> None:
        if self._is_paused:
            self._is_paused = False
            self._loop.call_soon(self._resume)

    def send(self, *message: object) -> None:
        if self._open:
            self._link.send(*message)
            if self._link.unsent:
                self._loop.add_writer(self._link.descriptor, self._on_writable)

    def close(self) -> None:
        if self._open:
            self._open = False
            self._loop.remove_reader(self._link.descriptor)
            self._loop.remove_writer(self._link.descriptor)
            self._link.close()
            # These lead to the emulator, whose size the collector can't see, and back to us.
            self._handle, self._steps = None, iter(())
            self._messages.clear()

    def _on_writable(self) -> None:
        self._link.flush()
        if not self._link.unsent:
            self._loop.remove_writer(self._link.descriptor)

    def _resume(self) -> None:
        if self._open and not self._is_paused:
            self._loop.add_reader(self._link.descriptor, self._take_turn)
            self._take_turn()

    def _take_turn(self) -> None:
        deadline = time.monotonic() + TURN_SECONDS
        while time.monotonic() < deadline:
            for _ in self._steps:
                if time.monotonic() >= deadline:
                    break
            else:
                if self._is_paused:
                    return
                if self._handle and not self._messages:
                    self._messages.extend(self._link.receive())
                if not (self._handle and self._messages):
                    return
                self._steps = self._handle(self._messages.popleft())
        # A key needs many turns of the loop to reach the screen, so rest as long as we overran.
        if self._open:
            self._loop.remove_reader(self._link.descriptor)
        overrun = time.monotonic() - deadline
        self._loop.call_later(overrun if overrun > TURN_SECONDS else 0, self._resume)
