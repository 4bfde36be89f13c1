"""Contents by digest: small ones in packs, and large ones as files of their own.

An index row is written only once its contents are on the disk, so whatever an index names is
whole. Writers hold the store's lock. Readers need none, because they check what they read.
"""

import os
from collections.abc import Callable, Iterator

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import TYPE_CHECKING
from enclave_tui.base.files import remove_if_present
from enclave_tui.base.parallel import in_parallel
from enclave_tui.checkpoints import large_files
from enclave_tui.checkpoints.index import ROW, Index
from enclave_tui.checkpoints.large_files import BLOCK, blocks, write_all
from enclave_tui.checkpoints.trees import hasher

if TYPE_CHECKING:
    from enclave_tui.base.parallel import Result

PACK_BYTES = 64 << 20
ROW_BYTES = ROW.size
_OWN_FILE = -1


class Missing(EnclaveError):
    def __init__(self, folder: str) -> None:
        super().__init__(
            f"A part of this checkpoint is missing or damaged in {folder}. Choose another from "
            "`enclave checkpoint --list`."
        )


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Objects:
    # Whether what is put here goes to the disk, where another process can find it.
    is_stored = True

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.reset()

    def reset(self) -> None:
        """Forgets the index, and whatever was not committed."""
        self.size = 0
        self._places = Index()
        # For each pack: how much of its index we have read, and where its contents end.
        self._indexed: dict[int, int] = {}
        self._ends: dict[int, int] = {}
        # The pack to write, and how far off the next is. Parallel writers each have their own.
        self._pack = self._step = 1
        self._buffer, self._rows = bytearray(), bytearray()
        self._has_new_names = False

    def refresh(self) -> None:
        """Reads what others have added."""
        names = (name.partition(".") for name in os.listdir(self.folder))
        for pack in sorted(int(stem) for stem, _, ending in names if ending == "index"):
            try:
                with open(self._path(pack, "index"), "rb") as file:
                    file.seek(self._indexed.setdefault(pack, 0))
                    data = file.read()
            except FileNotFoundError:
                continue
            data = data[: len(data) - len(data) % ROW_BYTES]
            self._places.add(pack, data)
            self._indexed[pack] += len(data)
            end, total = self._ends.get(pack, 0), len(data)
            for _, offset, size in ROW.iter_unpack(data):
                total += size
                if offset + size > end and offset != _OWN_FILE:
                    end = offset + size
            self._ends[pack] = end
            self.size += total
            self._pack = max(self._pack, pack)

    def load(self) -> None:
        """Reads the index, and readies it for many look-ups."""
        self.refresh()
        self._places.sort()

    def _path(self, stem: int | str, ending: str) -> str:
        return f"{self.folder}/{stem}.{ending}"

    def has(self, ref: str) -> bool:
        place = self._places.get(ref)
        if place and place[1] == _OWN_FILE:
            return os.path.exists(self._path(ref, "large"))
        return place is not None

    def size_of(self, refs: set[str]) -> int:
        places = filter(None, map(self._places.get, refs))
        return sum(size + ROW_BYTES for _, _, size in places)

    def put(self, data: bytes) -> str:
        ref = hasher(data).hexdigest()
        if not self.has(ref):
            self._append(ref, data)
        return ref

    def put_file(self, descriptor: int, size: int, path: str) -> tuple[str, int]:
        """Stores an open file of the workspace. Returns its digest and the size that was read."""
        if size < BLOCK:
            data = os.read(descriptor, size)
            if len(data) < size:
                data = b"".join(blocks(descriptor, size))
            return self.put(data), len(data)
        incoming = self._path(f"incoming-{self._pack % self._step}", "large")
        remove_if_present(incoming)
        try:
            ref, size = large_files.copy(descriptor, size, incoming)
            if not self.has(ref):
                os.rename(incoming, self._path(ref, "large"))
                self._has_new_names = True
                self._add_row(ref, _OWN_FILE, size)
        finally:
            remove_if_present(incoming)
        return ref, size

    def write_in_parallel(self, work: "Callable[[int], Result]", count: int) -> "list[Result]":
        """Calls `work` with each number in a process of its own, and commits what it puts here."""
        self.commit()
        first, self._step = self._pack, count

        def write(number: int) -> "Result":
            if number:
                # If we are standing in for a fork that failed, it may have committed packs.
                self.refresh()
                own = [pack for pack in self._indexed if (pack - first) % count == number]
                self._pack = max([first + number, *own])
            result = work(number)
            self.commit()
            return result

        results = in_parallel(write, count)
        self._step = 1
        self.refresh()
        return results

    def _add_row(self, ref: str, offset: int, size: int) -> None:
        self._rows += (row := ROW.pack(ref.encode(), offset, size))
        self._places.add(self._pack, row)
        self.size += size + ROW_BYTES

    def _append(self, ref: str, data: bytes) -> None:
        if self._ends.get(self._pack, 0) >= PACK_BYTES:
            self.commit()
            self._pack += self._step
        self._add_row(ref, self._ends.get(self._pack, 0) + len(self._buffer), len(data))
        self._buffer += data
        if len(self._buffer) >= BLOCK:
            self._flush(durably=False)

    def _flush(self, *, durably: bool) -> None:
        end = self._ends.get(self._pack, 0)
        write_at_end(self._path(self._pack, "pack"), self._buffer, end, durably=durably)
        self._ends[self._pack] = end + len(self._buffer)
        self._buffer.clear()

    def commit(self) -> None:
        if not self._rows:
            return
        self._flush(durably=True)
        indexed = self._indexed.get(self._pack, 0)
        write_at_end(self._path(self._pack, "index"), self._rows, indexed, durably=True)
        if self._has_new_names or not indexed:
            sync(self.folder)
        self._indexed[self._pack] = indexed + len(self._rows)
        self._rows.clear()
        self._has_new_names = False

    def read(self, ref: str) -> bytes:
        for renew in (None, self.refresh, self._reload):
            if renew:
                renew()
            try:
                if hasher(data := b"".join(self._parts(ref))).hexdigest() == ref:
                    return data
            except (KeyError, FileNotFoundError):
                continue
        raise Missing(self.folder)

    def _reload(self) -> None:
        self.reset()
        self.refresh()

    def parts(self, ref: str, start: int = 0) -> Iterator[bytes]:
        """Yields the contents from `start` on, a block at a time. Large ones are not checked."""
        try:
            descriptor = os.open(self._path(ref, "large"), os.O_RDONLY)
        except FileNotFoundError:
            yield self.read(ref)[start:]
            return
        try:
            while block := os.pread(descriptor, BLOCK, start):
                start += len(block)
                yield block
        finally:
            os.close(descriptor)

    def _parts(self, ref: str) -> Iterator[bytes]:
        if not (place := self._places.get(ref)):
            raise KeyError(ref)
        pack, offset, size = place
        path = self._path(ref, "large") if offset == _OWN_FILE else self._path(pack, "pack")
        with open(path, "rb") as file:
            file.seek(max(offset, 0))
            yield file.read(size)

    def sweep(self, live: set[str]) -> None:
        """Removes all else. A pack goes only once what it must keep is safe in a newer one."""
        self._reload()
        for name in os.listdir(self.folder):
            stem, _, ending = name.partition(".")
            orphan = ending == "pack" and int(stem) not in self._indexed
            if orphan or (ending == "large" and stem not in live):
                os.unlink(f"{self.folder}/{name}")
        kept: dict[int, list[tuple[str, int, int]]] = {pack: [] for pack in self._indexed}
        for ref, (pack, offset, size) in self._places.items():
            if ref in live:
                kept[pack].append((ref, offset, size))
        self._pack += 1
        # The emptiest go first, since they free the most on a full disk.
        for pack, rows in sorted(kept.items(), key=lambda item: len(item[1])):
            if rows and len(rows) * ROW_BYTES == self._indexed[pack]:
                continue
            for ref, offset, size in sorted(rows, key=lambda row: row[1]):
                if offset == _OWN_FILE:
                    self._add_row(ref, offset, size)
                else:
                    self._append(ref, b"".join(self._parts(ref)))
            self.commit()
            os.unlink(self._path(pack, "index"))
            remove_if_present(self._path(pack, "pack"))
        self._reload()


def write_at_end(path: str, data: bytes | bytearray, end: int, *, durably: bool) -> None:
    """Appends after the first `end` bytes, in place of what an interrupted writer left there."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        if os.fstat(descriptor).st_size > end:
            os.ftruncate(descriptor, end)
        write_all(descriptor, data, end)
        if durably:
            os.fsync(descriptor)
    finally:
        os.close(descriptor)
