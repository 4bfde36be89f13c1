"""What the benchmarks share: a program on a real PTY, timed by the text that it draws there."""

import asyncio
import math
import os
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from enclave_tui.protocol import live_runs, panes

BIN = Path(sys.executable).parent
PROMPT = "ready>"
SHELL = ["env", f"PS1={PROMPT} ", "bash", "--norc", "--noprofile"]
HEADINGS = f"{'milliseconds':44}{'best':>8}{'median':>8}{'worst':>8}"


class Screen:
    """The outer terminal's end of the PTY."""

    def __init__(self, descriptor: int, pid: int) -> None:
        self.descriptor, self.pid = descriptor, pid
        self.start_milliseconds = math.nan

    def time(self, typed: str, expected: str) -> float:
        """Milliseconds from typing until the text arrives."""
        start, seen = time.perf_counter(), b""
        os.write(self.descriptor, typed.encode())
        while expected.encode() not in seen:
            if not self._is_readable(start + 60 - time.perf_counter()):
                raise SystemExit(f"{expected!r} never came from process {self.pid}, after {seen!r}")
            seen = seen[-100:] + os.read(self.descriptor, 1 << 16)
        return (time.perf_counter() - start) * 1000

    def run(self, command: str) -> float:
        """Milliseconds until a shell's command has ended and its output is drawn."""
        # The marker is spelled in two halves, so that the echo of the command doesn't count.
        milliseconds = self.time(f"{command}; echo IT-HAS''-ENDED\r", "IT-HAS-ENDED")
        self.time("clear\r", PROMPT)
        self.settle(0.2)
        return milliseconds

    def settle(self, seconds: float) -> None:
        """Wait until nothing has been drawn for this long."""
        while self._is_readable(seconds):
            os.read(self.descriptor, 1 << 16)

    def watch(self, seconds: float) -> None:
        """Let it draw for this long."""
        end = time.perf_counter() + seconds
        while self._is_readable(end - time.perf_counter()):
            os.read(self.descriptor, 1 << 16)

    def cpu_seconds(self) -> float:
        """Of the program alone, with all its threads. Only Linux has this clock."""
        return time.clock_gettime(~self.pid << 3 | 2) if sys.platform == "linux" else math.nan

    def _is_readable(self, seconds: float) -> bool:
        return seconds > 0 and bool(select.select([self.descriptor], [], [], seconds)[0])


@contextmanager
def on_a_pty(
    argv: Sequence[str | Path], size: tuple[int, int], ready: str, *, settle: bool = True
) -> Iterator[Screen]:
    """Its screen, once `ready` is drawn and the start is over. Its own panes end with it."""
    earlier = panes.live_panes()
    master, slave = os.openpty()
    termios.tcsetwinsize(master, size[::-1])
    began = time.perf_counter()
    with subprocess.Popen(argv, preexec_fn=lambda: os.login_tty(slave)) as process:
        screen = Screen(master, process.pid)
        try:
            screen.time("", ready)
            screen.start_milliseconds = (time.perf_counter() - began) * 1000
            screen.settle(0.5 if settle else 0)
            yield screen
        finally:
            process.terminate()
            screen.watch(0.3)
            os.close(master)
            os.close(slave)
            for pane in panes.live_panes().items() - earlier.items():
                panes.stop(*pane)


@contextmanager
def scratch_workspace() -> Iterator[None]:
    """Work in a project of an empty home, with a clean environment."""
    # Outside /tmp, which is private in a sandbox.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        os.mkdir(workspace := f"{home}/shop")
        os.chdir(workspace)
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(HOME=home, XDG_RUNTIME_DIR=home, PATH=path)
        os.environ.update(TERM="xterm-256color", COLORTERM="truecolor")
        os.environ["LANG"] = "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8"
        try:
            yield
        finally:
            stop_runs()


def stop_runs() -> None:
    """End the panes, which outlive their panel."""
    for run in asyncio.run(live_runs.live_runs()):
        live_runs.stop(run.info)


def report(label: str, times: Sequence[float]) -> None:
    """A row under `HEADINGS`."""
    print(
        f"{label:44}{min(times):8.1f}{statistics.median(times):8.1f}{max(times):8.1f}", flush=True
    )
