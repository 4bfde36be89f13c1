"""A checkpoint is a tree of entries, in which equal folders have equal digests."""

import os
from _blake2 import blake2b
from collections.abc import Callable, Iterator
from stat import S_ISDIR

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.walk import join

# What stands in place of a digest for something that is left out.
REBUILDABLE, EXCLUDED, TOO_LARGE = "!rebuildable", "!excluded", "!large"
UNREADABLE, TOO_DEEP, CHANGING = "!unreadable", "!deep", "!changing"
REASONS = {
    TOO_LARGE: "over checkpoints.max_size_mb",
    UNREADABLE: "unreadable",
    CHANGING: "it changed while it was read",
    TOO_DEEP: "nested too deeply",
    EXCLUDED: "excluded",
    REBUILDABLE: "can be rebuilt",
}


class Entry(NamedTuple):
    mode: int
    # For a folder, these three are totals of all that lies below it.
    size: int
    files: int
    gaps: int
    # The digest of a file's contents, a link's text or a folder's entries.
    ref: str

    @property
    def is_gap(self) -> bool:
        """Whether it was there, but is left out."""
        return self.ref[0] == "!"

    @property
    def is_tree(self) -> bool:
        return S_ISDIR(self.mode) and self.ref[0] != "!"


Fields = tuple[int, int, int, int, str]


def hasher(data: bytes = b"") -> blake2b:
    return blake2b(data, digest_size=20)


def encode(entries: dict[str, Fields]) -> bytes:
    rows = [f"{e[0]:o} {e[1]} {e[2]} {e[3]} {e[4]} {name}" for name, e in sorted(entries.items())]
    return os.fsencode("\0".join(rows))


def decode(data: bytes) -> dict[str, Entry]:
    rows = (row.split(" ", 5) for row in os.fsdecode(data).split("\0") if row)
    return {r[5]: Entry(int(r[0], 8), int(r[1]), int(r[2]), int(r[3]), r[4]) for r in rows}


class Trees:
    """Reads trees. A root lists the workspace as "", and a shared git folder by its path."""

    def __init__(self, read: Callable[[str], bytes]) -> None:
        self.read = read
        self._recent: dict[str, dict[str, Entry]] = {}

    def listing(self, ref: str) -> dict[str, Entry]:
        if ref not in self._recent:
            if len(self._recent) > 256:
                self._recent.clear()
            self._recent[ref] = decode(self.read(ref))
        return self._recent[ref]

    def forget(self) -> None:
        """Frees the listings that were read, which a long run would keep for every checkpoint."""
        self._recent.clear()

    def children(self, entry: Entry | None) -> dict[str, Entry]:
        return self.listing(entry.ref) if entry and entry.is_tree else {}

    def below(self, entry: Entry | None, path: str) -> Entry | None:
        for name in filter(None, path.split("/")):
            entry = self.children(entry).get(name)
        return entry

    def find(self, root: str, path: str) -> Entry | None:
        tops = self.listing(root)
        top = next((top for top in tops if top and f"{path}/".startswith(f"{top}/")), "")
        return self.below(tops.get(top), path[len(top) :])

    def files(self, entry: Entry | None, path: str = "") -> Iterator[tuple[str, Entry]]:
        for name, child in self.children(entry).items():
            if child.is_tree:
                yield from self.files(child, join(path, name))
            elif not child.is_gap:
                yield join(path, name), child

    def gaps(self, ref: str, path: str = "") -> Iterator[tuple[str, Entry]]:
        for name, child in self.listing(ref).items():
            if child.is_gap:
                yield join(path, name), child
            elif child.gaps:
                yield from self.gaps(child.ref, join(path, name))

    def reachable(self, root: str, known: set[str]) -> set[str]:
        """Returns the digests that a root needs. `known` holds folders with all below them."""
        found: set[str] = set()
        pending = [root]
        while pending:
            ref = pending.pop()
            # A file may hold the same bytes as a folder's listing, so folders are marked apart.
            if f"{ref}/" not in known and f"{ref}/" not in found:
                found |= {ref, f"{ref}/"}
                for entry in decode(self.read(ref)).values():
                    if entry.is_tree:
                        pending.append(entry.ref)
                    elif not entry.is_gap:
                        found.add(entry.ref)
        return found - known
