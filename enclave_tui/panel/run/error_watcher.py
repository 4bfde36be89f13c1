"""Watches a pane's output for error lines, and tells its run of them."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence

from enclave_tui.base.errors import EnclaveError
from enclave_tui.blocked.folders import lacks_folder
from enclave_tui.blocked.scanner import Scanner
from enclave_tui.panel.shared.runs import Runs
from enclave_tui.protocol import control_client as control
from enclave_tui.protocol import directory
from enclave_tui.protocol.directory import RunInfo, call_panels
from enclave_tui.sandbox.refusal_report import RefusalReport, merged
from enclave_tui.settings.settings import Settings
from enclave_tui.widgets.terminal import TerminalPane

# A flood is scanned fastest in pieces much larger than a read, which still fit the CPU's cache.
_GATHER_BYTES = 64 << 10
_GATHER_SECONDS, _FLOOD_SECONDS = 0.002, 0.1
# A run that ends may not have dealt with what it was sent this recently.
_LAST_SECONDS, _LAST_BATCHES = 1.0, 200


class ErrorWatcher:
    """Reports one command's errors. What is seen during a call to the run goes in the next."""

    def __init__(
        self, terminal: TerminalPane, runs: Runs, settings: Settings, command: Sequence[str]
    ) -> None:
        self._terminal, self._runs = terminal, runs
        self._settings, self._command = settings, command
        self._scanner = Scanner()
        self._unread = bytearray()
        self._waiting = False
        self._flood_ends = 0.0
        self._gathered: list[RefusalReport] = []
        self._last: deque[tuple[float, list[RefusalReport]]] = deque(maxlen=_LAST_BATCHES)
        self._pid: int | None = None
        self._sending = False

    @property
    def _pause(self) -> float:
        return _FLOOD_SECONDS if time.monotonic() < self._flood_ends else _GATHER_SECONDS

    def feed(self, data: bytes) -> None:
        self._unread += data
        if len(self._unread) >= _GATHER_BYTES:
            self._flood_ends = time.monotonic() + _FLOOD_SECONDS
            self._scan()
        elif not self._waiting:
            self._waiting, self._pid = True, self._pid or self._terminal.pid
            asyncio.get_running_loop().call_later(self._pause, self._scan_the_rest)

    def _scan_the_rest(self) -> None:
        self._waiting = False
        self._scan()

    def _scan(self) -> None:
        data, self._unread = bytes(self._unread), bytearray()
        if seen := self._scanner.feed(data):
            self._last.append((time.monotonic(), seen))
            self._gathered = merged([*self._gathered, *seen])
            if self._terminal.running and not self._sending:
                self._sending = True
                self._terminal.run_worker(self._send(), exit_on_error=False)

    async def _send(self) -> None:
        try:
            # By its socket's name, as the run may not have introduced itself yet.
            paths = [p for p in directory.run_sockets() if directory.run_of(p)[1] == self._pid]
            if paths and not self._runs.with_pid(self._pid):
                call_panels()
            while paths and (seen := self._gathered):
                self._gathered = []
                # A `cd` on the screen may say where a relative path starts.
                screen = self._terminal.screen_text() if lacks_folder(seen) else ""
                message = {"op": "blocked.seen", "reports": seen, "screen": screen[-2000:]}
                await control.call(paths[0], message)
                await asyncio.sleep(self._pause)
        except (EnclaveError, OSError):
            pass  # The queue's box says why no run can be reached.
        finally:
            self._sending = False

    async def finish(self, run: RunInfo | None) -> None:
        """Check the last errors here, as the one that ends a command comes too late for its run."""
        self._unread += b"\n"
        self._scan()
        since = time.monotonic() - _LAST_SECONDS
        last = merged(each for when, seen in self._last if when >= since for each in seen)
        if not (last and self._pid):
            return
        from enclave_tui.panel.run import late_refusals

        known = [row.refusal for row in self._runs.feed.rows if run and row.run.id == run.id]
        try:
            run = run or late_refusals.ended_run(self._pid, self._settings, self._command)
            rows = await asyncio.to_thread(late_refusals.refusals, run, self._settings, last, known)
        except (EnclaveError, OSError):
            return  # What keeps a Policy from being built has already ended the run, in the pane.
        self._runs.apply(control.Updated(run, "blocked", [row._asdict() for row in rows]))
