"""Output on its way from a pane's PTY to its viewer.

A PTY holds about a millisecond of a flood. While output is cheap to parse, the pane server reads
on, so that the command doesn't wait for each frame. Other output stays where Ctrl-C discards it.
"""

import math
import time

from enclave_tui.terminal.link import MAX_CREDIT

_MAX_BYTES = 8 * MAX_CREDIT
# How long a flood's output may wait, to be sent in one piece with more.
_GATHER_SECONDS = 0.002


class ReadAhead:
    def __init__(self) -> None:
        self.data = bytearray()
        self.is_flooding = False
        self._taken_at = 0.0

    def room(self, credit: int) -> int:
        """Return how much more to read from the PTY."""
        return (_MAX_BYTES if self.is_flooding else credit) - len(self.data)

    def due(self, credit: int) -> float:
        """Return when to `take`."""
        if not (self.data and credit):
            return math.inf
        is_gathering = self.is_flooding and len(self.data) < credit
        return self._taken_at + _GATHER_SECONDS if is_gathering else 0

    def take(self, credit: int) -> bytes:
        taken, self._taken_at = bytes(self.data[:credit]), time.monotonic()
        del self.data[:credit]
        return taken
