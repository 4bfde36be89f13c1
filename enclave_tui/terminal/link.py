"""The connection between a pane's server and a viewer. Neither end ever waits for the other.

To the server:  ("attach", take) or ("stop",) first, on a connection to its socket;
                ("more", position, bytes), ("input", data), ("reply", data), ("resize", size),
                ("preview", data), ("snapshot", position, data), ("stop",)
To a viewer:    ("preview", snapshot, size) if the scrollback will take a while;
                ("screen", snapshot, size), then what has happened since: ("replay", position,
                data) for output whose queries have been answered, ("output", position, data) and
                ("resize", size); then ("live", lost), and one ("output", …) for each "more";
                ("snapshot",) asks for one and its preview; ("ended", status or reason) is the last

Both ends may be of different releases, so messages are only ever added, and unknown ones ignored.
"""

import marshal
import os
from collections import deque

from enclave_tui.base.fast_imports import Any
from enclave_tui.process.channel import encode

Size = tuple[int, int]
# Why a viewer has lost a pane that runs on: another has it, or this one had stopped reading.
ELSEWHERE, STALLED = "elsewhere", "stalled"
# The most output that a viewer asks for at once. It does so only while that is cheap to parse.
MAX_CREDIT = 64 << 10
_PIECE_BYTES = 1 << 18


class Link:
    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self.descriptor = descriptor
        self.unsent: deque[memoryview] = deque()
        self._received = bytearray()

    def send(self, *message: object) -> None:
        self.unsent.append(memoryview(encode(*message)))
        self.flush()

    def flush(self) -> None:
        try:
            while self.unsent:
                if rest := self.unsent[0][os.write(self.descriptor, self.unsent[0]) :]:
                    self.unsent[0] = rest
                    return
                self.unsent.popleft()
        except BlockingIOError:
            pass
        except OSError:
            self.unsent.clear()  # The peer has gone, which the next read will notice.

    def receive(self) -> list[tuple[Any, ...]]:
        """Return the messages that have arrived. An empty one says that the peer has gone."""
        try:
            data = os.read(self.descriptor, _PIECE_BYTES)
        except BlockingIOError:
            return []
        except OSError:
            data = b""
        if not data:
            return [()]
        received, messages = self._received, []
        received += data
        while len(received) >= (end := 4 + int.from_bytes(received[:4], "big")):
            messages.append(marshal.loads(received[4:end]))
            del received[:end]
        return messages

    def close(self) -> None:
        self.unsent.clear()
        os.close(self.descriptor)
