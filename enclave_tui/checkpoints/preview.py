"""Stands in for the store when the workspace is only looked at, so that nothing is written."""

import os
from collections.abc import Iterator

from enclave_tui.base.walk import open_file
from enclave_tui.checkpoints.large_files import BLOCK, blocks, digest_of
from enclave_tui.checkpoints.objects import Objects
from enclave_tui.checkpoints.trees import hasher


class Preview(Objects):
    is_stored = False

    def __init__(self, folder: str, workspace: str) -> None:
        super().__init__(folder)
        self._workspace = workspace
        self._held: dict[str, bytes] = {}
        self._files: dict[str, tuple[str, int]] = {}

    def put(self, data: bytes) -> str:
        ref = hasher(data).hexdigest()
        self._held[ref] = data
        return ref

    def put_file(self, descriptor: int, size: int, path: str) -> tuple[str, int]:
        ref = digest_of(blocks(descriptor, size))
        self._files[ref] = (path, size)
        return ref, size

    def read(self, ref: str) -> bytes:
        if ref in self._held:
            return self._held[ref]
        return b"".join(self.parts(ref)) if self._is_only_in_workspace(ref) else super().read(ref)

    def _is_only_in_workspace(self, ref: str) -> bool:
        if ref in self._files and not self.has(ref):
            self.refresh()
        return ref in self._files and not self.has(ref)

    def parts(self, ref: str, start: int = 0) -> Iterator[bytes]:
        """Yields the contents. A file that has changed again is given as it is by now."""
        if not self._is_only_in_workspace(ref):
            yield from super().parts(ref, start)
            return
        path, size = self._files[ref]
        try:
            descriptor = open_file(self._workspace, path)
            try:
                for offset in range(start, size, BLOCK):
                    yield os.pread(descriptor, min(BLOCK, size - offset), offset)
            finally:
                os.close(descriptor)
        except OSError:
            return
