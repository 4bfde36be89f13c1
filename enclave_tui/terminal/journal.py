"""What rebuilds a pane's screen: a snapshot, and all that has happened since. It is never saved."""

from collections import deque
from collections.abc import Iterator

from enclave_tui.terminal.link import Size

MAX_BYTES = 24 << 20
"""Viewers send a snapshot long before this, so it matters only while none works."""
_ENTRY_BYTES = 128
_SHORT_BYTES, _SHORT_SNAPSHOT_BYTES = 64 << 10, 512 << 10


class Journal:
    def __init__(self, size: Size) -> None:
        self.size = self._first_size = size
        self._snapshot = b""
        self._entries: deque[tuple[int, bytes | Size]] = deque()
        self.bytes = 0
        # The number of the last entry, and of the last whose queries have been answered.
        self.position = self.answered = 0
        # Whether some output is missing, so that the program should draw its screen again.
        self.lost = False

    @property
    def is_short(self) -> bool:
        """Whether a new viewer is quicker to replay it than to wait for a new snapshot."""
        return self.bytes <= _SHORT_BYTES and len(self._snapshot) <= _SHORT_SNAPSHOT_BYTES

    def add(self, entry: bytes | Size) -> None:
        self.position += 1
        self._entries.append((self.position, entry))
        self.bytes += _ENTRY_BYTES + len(entry)
        if isinstance(entry, tuple):
            self.size = entry
        while self.bytes > MAX_BYTES:
            self.lost = True
            self._drop_through(self._entries[0][0])

    def compact(self, position: int, snapshot: bytes) -> None:
        """Put a snapshot in the place of the entries that it includes."""
        self._snapshot = snapshot
        self.answered = max(self.answered, position)
        self._drop_through(position)

    def forget(self, crashes: int) -> None:
        """Drop what may crash the emulator: the last output, then all, then the snapshot."""
        while self._entries and self._entries[-1][0] > self.answered:
            self.bytes -= _ENTRY_BYTES + len(self._entries.pop()[1])
            self.lost = True
        if crashes > 1:
            self.compact(self.position, b"" if crashes > 2 else self._snapshot)
            self.lost = True
        self.add(self.size)

    def _drop_through(self, position: int) -> None:
        while self._entries and self._entries[0][0] <= position:
            _, entry = self._entries.popleft()
            self.bytes -= _ENTRY_BYTES + len(entry)
            if isinstance(entry, tuple):
                self._first_size = entry

    def messages(self) -> Iterator[tuple[object, ...]]:
        """Yield what brings a new viewer up to date."""
        yield "screen", self._snapshot, self._first_size
        for position, entry in self._entries:
            if isinstance(entry, tuple):
                yield "resize", entry
            else:
                yield "replay" if position <= self.answered else "output", position, entry
        yield "live", self.lost
