"""Says where each digest's contents lie. A run keeps it in memory, so rows stay packed."""

from collections.abc import Iterator
from struct import Struct

# Digest, offset in the pack, and size.
ROW = Struct("<40sqq")
# The same, followed by the pack.
_HELD, _PACK = Struct("<40sqqq"), Struct("<q")
# Digests that start with the same few digits share a bucket.
_DIGITS, _DIGEST_LENGTH = 4, 40
# Sorting rows into buckets costs more than this many searches through them, which is all that a
# launch after a few edits needs.
_SEARCHES = 30
# Pack, offset and size.
Place = tuple[int, int, int]


class Index:
    def __init__(self) -> None:
        # In each, the latest row comes first.
        self._buckets: dict[bytes, bytes] = {}
        # The rows that are in no bucket yet, oldest first, each with its pack.
        self._unsorted: list[tuple[int, bytes]] = []
        self._searches = 0

    def add(self, pack: int, rows: bytes) -> None:
        """Adds whole rows of a pack's index, which replace any earlier ones of their digests."""
        self._unsorted.append((pack, rows))

    def sort(self) -> None:
        """Makes later look-ups quick."""
        buckets, size = self._buckets, ROW.size
        for pack, rows in self._unsorted:
            ending = _PACK.pack(pack)
            for at in range(0, len(rows), size):
                start = rows[at : at + _DIGITS]
                buckets[start] = rows[at : at + size] + ending + buckets.get(start, b"")
        self._unsorted.clear()

    def get(self, ref: str) -> Place | None:
        key = ref.encode()
        self._searches += 1
        if self._unsorted and (self._searches > _SEARCHES or len(key) != _DIGEST_LENGTH):
            self.sort()
        for pack, rows in reversed(self._unsorted):
            if (at := rows.rfind(key)) >= 0 and at % ROW.size == 0:
                _, offset, size = ROW.unpack_from(rows, at)
                return pack, offset, size
        for digest, offset, size, pack in _HELD.iter_unpack(self._buckets.get(key[:_DIGITS], b"")):
            if digest == key:
                return pack, offset, size
        return None

    def items(self) -> Iterator[tuple[str, Place]]:
        self.sort()
        for bucket in self._buckets.values():
            latest = {row[0]: row for row in reversed(list(_HELD.iter_unpack(bucket)))}
            for digest, offset, size, pack in latest.values():
                yield digest.decode(errors="replace"), (pack, offset, size)
