"""Remembers what a workspace's settings files parse to, since the parser is slow to import.

The record lies with the workspace's trust record, which a sandbox can neither read nor write.
What it holds is checked, and needs trust, exactly as if it had just been parsed.
"""

import marshal
import os

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import Any
from enclave_tui.base.files import write_atomically
from enclave_tui.settings.validate import parse_toml

_FORMAT = 1


class ParsedFiles:
    def __init__(self, workspace: str) -> None:
        self._path = f"{locations.project_state(workspace)}/parsed-settings-{_FORMAT}"
        # Each document by the digest of its text.
        self._used: dict[str, dict[str, Any]] = {}
        try:
            with open(self._path, "rb") as file:
                self._stored: dict[str, dict[str, Any]] = dict(marshal.loads(file.read()))
        except (OSError, EOFError, ValueError, TypeError):
            self._stored = {}

    def parse(self, text: str, source: str) -> dict[str, Any]:
        if not text:
            return {}
        key = locations.digest(text)
        document = self._stored[key] if key in self._stored else parse_toml(text, source)
        # The values of env.set may be secrets, which must not outlast their file.
        if not (isinstance(env := document.get("env"), dict) and "set" in env):
            self._used[key] = document
        return document

    def save(self) -> None:
        """Stores what was newly parsed, unless nothing else is kept for the workspace."""
        if self._used.keys() - self._stored.keys() and os.path.isdir(os.path.dirname(self._path)):
            try:
                write_atomically(self._path, marshal.dumps(self._used))
            except (EnclaveError, ValueError):
                pass  # The next launch parses them again.
