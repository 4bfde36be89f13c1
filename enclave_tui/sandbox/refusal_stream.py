"""The loop of the helper that turns a trace or a log into reports.

It reads on while the run is busy or suspended, because a tracer with a full pipe would stop the
command. It wakes the run only for a report.
"""

import os
import select
import time
from collections import Counter
from collections.abc import Callable
from itertools import islice

from enclave_tui.base.pipes import PIPE_BYTES
from enclave_tui.process.channel import receive, send
from enclave_tui.sandbox.refusal_report import RefusalReport

MAX_WAITING = 20_000
_BATCH = 100
_BATCH_CHARACTERS = 16_000
_GATHER_SECONDS = 0.005


def pass_on(
    source: int, read: Callable[[bytes], RefusalReport | None], channel: int, linger: float = 0
) -> bool:
    """Returns whether the source lasted to the end of the run.

    It waits `linger` seconds for lines that are still on their way then.
    """
    backlog = _Backlog(source, read, channel)
    while True:
        readable, writable, _ = select.select([source, channel], [channel] if backlog else [], [])
        if writable:
            backlog.send_some()
        if channel in readable:
            if receive(channel):
                time.sleep(linger)
                if select.select([source], [], [], 0)[0]:
                    backlog.read_some()
                backlog.send_all()
            return True
        if source in readable and not backlog.read_some():
            backlog.send_all()
            return False
        if not backlog:
            # Waking for each line would cost the command more than the tracing does.
            time.sleep(_GATHER_SECONDS)


class _Backlog:
    def __init__(
        self, source: int, read: Callable[[bytes], RefusalReport | None], channel: int
    ) -> None:
        self._source, self._read, self._channel = source, read, channel
        self._waiting: Counter[RefusalReport] = Counter()
        self._unfinished = b""

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def read_some(self) -> bool:
        data = os.read(self._source, PIPE_BYTES)
        *lines, self._unfinished = (self._unfinished[-PIPE_BYTES:] + data).split(b"\n")
        for report in filter(None, map(self._read, lines)):
            key = report._replace(times=1)
            if key not in self._waiting and len(self._waiting) >= MAX_WAITING:
                if key.error == "ENOENT" or key.operation == "probe":
                    continue
                key = RefusalReport((), "EROFS")
            self._waiting[key] += report.times
        return bool(data)

    def send_some(self) -> None:
        """Sends as much as a writable socket takes without blocking."""
        batch, room = [], _BATCH_CHARACTERS
        for key in list(islice(self._waiting, _BATCH)):
            batch.append((*key[:-1], self._waiting.pop(key)))
            if (room := room - sum(map(len, key.paths))) < 0:
                break
        send(self._channel, "seen", batch)

    def send_all(self) -> None:
        while self._waiting:
            self.send_some()
