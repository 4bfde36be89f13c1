"""Remembers what a workspace's settings files parse to, since the parsers are slow to import.

The record lies with the workspace's trust record, which a sandbox can neither read nor write.
It holds only valid files, and a workspace's own need trust as if they had just been parsed.
"""

import os

from enclave_tui import __version__
from enclave_tui.base import checked, locations
from enclave_tui.base.fast_imports import Any
from enclave_tui.settings.validate import Values, checked_values, parse_toml

_FORMAT = 1


class ParsedFiles:
    def __init__(self, workspace: str) -> None:
        self._path = f"{locations.project_state(workspace)}/parsed-settings-{_FORMAT}"
        # Each document by the digest of its text.
        self._used: dict[str, dict[str, Any]] = {}
        self._stored: dict[str, dict[str, Any]] = checked.load(self._path, {})

    def values(self, text: str, source: str, *, in_workspace: bool) -> Values:
        """Returns what `parse_settings` would."""
        if not text:
            return {}
        key = locations.digest(f"{__version__} {text}")
        again = key in self._stored
        document = self._stored[key] if again else parse_toml(text, source)
        values = checked_values(document, text, source, in_workspace=in_workspace, again=again)
        # The values of env.set may be secrets, which must not outlast their file.
        if "env.set" not in values:
            self._used[key] = document
        return values

    def save(self) -> None:
        """Stores what was newly parsed, unless nothing else is kept for the workspace."""
        if self._used.keys() - self._stored.keys() and os.path.isdir(os.path.dirname(self._path)):
            checked.save_cache(self._path, self._used)
