"""Tells a run's quarantine what the user had in a place before the run, from its checkpoint."""

import os

from enclave_tui.base.errors import EnclaveError
from enclave_tui.checkpoints.own_files import content_of, taken_outside_runs
from enclave_tui.checkpoints.store import Limits, Store
from enclave_tui.quarantine.entries import MAX_BYTES, Content


class Baseline:
    def __init__(self, workspace: str, run: str) -> None:
        self._store, self._run, self._root = Store(workspace, Limits()), run, ""

    def content(self, path: str) -> Content | None:
        """Returns the file or link that was at an absolute path, if a checkpoint shows one."""
        store = self._store
        try:
            if not self._root:
                listed = store.journal.all()
                first = next((each for each in listed if each.run == self._run), None)
                if not (safe := first and taken_outside_runs(listed, first)):
                    return None
                self._root = safe.root
            entry = store.trees.find(self._root, os.path.relpath(path, store.workspace))
            if not entry or entry.is_gap or entry.is_tree or entry.size > MAX_BYTES:
                return None
            return content_of(store.objects, entry)
        except (OSError, EnclaveError):
            return None
