"""Reads commits out of checkpoints. Git itself would obey the repository's config."""

import heapq
import zlib
from bisect import bisect_left
from collections.abc import Sequence
from stat import S_ISREG

from enclave_tui.checkpoints.git_index import MAX_BYTES, varint
from enclave_tui.checkpoints.objects import Objects
from enclave_tui.checkpoints.trees import Entry, Trees

MAX_COMMITS = 2000
MAX_PACKS = 100
_MAX_COMMIT_BYTES = 1 << 18
_MAX_DELTAS = 60
_OFFSET_DELTA, _NAMED_DELTA = 6, 7


def is_file(entry: Entry | None, limit: int = MAX_BYTES) -> bool:
    return entry is not None and S_ISREG(entry.mode) and not entry.is_gap and entry.size <= limit


class Commits:
    def __init__(self, objects: Objects, trees: Trees, folders: Sequence[Entry | None]) -> None:
        self._objects, self._trees = objects, trees
        self._folders = [trees.below(folder, "objects") for folder in folders]
        self._packs: list[tuple[bytes, str]] | None = None
        self._block = ("", 0, b"")
        self._budget = 5 * MAX_COMMITS

    def distance(self, old: str, new: str) -> tuple[int, int] | None:
        """Counts the commits that only `old` has, and only `new`. None means that we can't tell."""
        try:
            return self._distance(old, new)
        except (LookupError, ValueError, zlib.error):
            return None

    def _distance(self, old: str, new: str) -> tuple[int, int]:
        sides, both = {old: 1, new: 2}, 3
        commits = {name: self._commit(name) for name in sides}
        queue = sorted((-commits[name][0], order, name) for order, name in enumerate(sides))
        order, spare = 2, 20
        # Commits of one second come in any order, so it goes on a little past the common ones.
        while queue and (spare := spare - all(sides[name] == both for _, _, name in queue)):
            name = heapq.heappop(queue)[2]
            for parent in commits[name][1]:
                if sides.get(parent, 0) | sides[name] != sides.get(parent):
                    sides[parent] = sides.get(parent, 0) | sides[name]
                    try:
                        commits[parent] = commits.get(parent) or self._commit(parent)
                    except KeyError:
                        continue  # A shallow clone ends here.
                    heapq.heappush(queue, (-commits[parent][0], order := order + 1, parent))
            if order > MAX_COMMITS:
                raise ValueError("the history is too long")
        counted = [sides[name] for name in commits]
        return counted.count(1), counted.count(2)

    def _commit(self, name: str) -> tuple[int, list[str]]:
        """Returns a commit's time and parents."""
        lines = self._object(name, 0).partition(b"\n\n")[0].split(b"\n")
        times = [int(line.split()[-2]) for line in lines if line.startswith(b"committer ")]
        return times[0], [line[7:].decode() for line in lines if line.startswith(b"parent ")]

    def _object(self, name: str, depth: int) -> bytes:
        self._budget -= 1
        if self._budget < 0:
            raise ValueError("too many commits were read")
        for folder in self._folders:
            entry = self._trees.below(folder, f"{name[:2]}/{name[2:]}")
            if entry and is_file(entry, _MAX_COMMIT_BYTES):
                return _inflate(self._objects.read(entry.ref)).partition(b"\0")[2]
        for index, pack in self._all_packs():
            if offset := _offset_in(index, bytes.fromhex(name)):
                return self._packed(pack, offset, len(name) // 2, depth)
        raise KeyError(name)

    def _all_packs(self) -> list[tuple[bytes, str]]:
        if self._packs is None:
            files: dict[str, Entry] = {}
            for folder in self._folders:
                files |= self._trees.children(self._trees.below(folder, "pack"))
            self._packs, room = [], MAX_BYTES
            for name, entry in files.items():
                pack = files.get(name.removesuffix(".idx") + ".pack")
                usable = name.endswith(".idx") and is_file(entry, room) and is_file(pack, 1 << 60)
                if pack and usable and len(self._packs) < MAX_PACKS:
                    room -= entry.size
                    self._packs.append((self._objects.read(entry.ref), pack.ref))
        return self._packs

    def _bytes_at(self, pack: str, offset: int) -> bytes:
        start = offset - offset % _MAX_COMMIT_BYTES
        if self._block[:2] != (pack, start):
            self._block = (pack, start, next(self._objects.parts(pack, start), b""))
        return self._block[2][offset - start : offset - start + _MAX_COMMIT_BYTES]

    def _packed(self, pack: str, offset: int, width: int, depth: int) -> bytes:
        if depth > _MAX_DELTAS or offset < 0:
            raise ValueError("the chain of deltas is broken")
        data = self._bytes_at(pack, offset)
        kind, at = data[0] >> 4 & 7, varint(data, 0)[1]
        if kind == _OFFSET_DELTA:
            back, at = varint(data, at)
            return patched(self._packed(pack, offset - back, width, depth + 1), _inflate(data[at:]))
        if kind == _NAMED_DELTA:
            base = self._object(data[at : at + width].hex(), depth + 1)
            return patched(base, _inflate(data[at + width :]))
        return _inflate(data[at:])


def _inflate(data: bytes) -> bytes:
    return zlib.decompressobj().decompress(data, _MAX_COMMIT_BYTES)


def _offset_in(index: bytes, name: bytes) -> int:
    """Looks an object up in a pack's index of version 2. Returns 0 if it isn't there."""

    def number(at: int, size: int = 4) -> int:
        return int.from_bytes(index[at : at + size])

    def name_at(row: int) -> bytes:
        return index[1032 + row * len(name) : 1032 + (row + 1) * len(name)]

    count = number(1028)
    row = bisect_left(range(count), name, key=name_at)
    if name_at(row) != name:
        return 0
    offsets = 1032 + count * (len(name) + 4)
    offset = number(offsets + row * 4)
    return number(offsets + count * 4 + (offset - 2**31) * 8, 8) if offset >> 31 else offset


def patched(base: bytes, delta: bytes) -> bytes:
    """Applies one of a pack's deltas to a commit."""
    result = bytearray()
    at = varint(delta, varint(delta, 0)[1])[1]
    while at < len(delta) and len(result) < _MAX_COMMIT_BYTES:
        command, at = delta[at], at + 1
        if command < 0x80:
            result += delta[at : at + command]
            at += command
            continue
        fields = bytearray(7)
        for bit in range(7):
            if command >> bit & 1:
                fields[bit], at = delta[at], at + 1
        start, size = int.from_bytes(fields[:4], "little"), int.from_bytes(fields[4:], "little")
        result += base[start : start + (size or 0x10000)]
    return bytes(result)
