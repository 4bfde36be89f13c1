"""Resolves many paths at one moment. They share a few folders, so each is resolved only once."""

import os

from enclave_tui.base.folder_search import Stamp
from enclave_tui.base.paths import resolve
from enclave_tui.settings.braces import expand_braces
from enclave_tui.settings.globs import split_glob
from enclave_tui.settings.settings import Settings

_MAX_RECURSION = 50


class Resolver:
    def __init__(self) -> None:
        self._resolved: dict[str, tuple[str, dict[str, str]]] = {"": ("/", {})}
        # For the folder searches of the same moment.
        self.seen: dict[str, Stamp] = {}

    def resolve(self, path: str) -> tuple[str, dict[str, str]]:
        """Returns the real place of an absolute path, and each link followed."""
        if path not in self._resolved:
            folder, _, name = path.rpartition("/")
            is_short = folder.count("/") < _MAX_RECURSION
            start, earlier = self.resolve(folder) if is_short else resolve(folder)
            # Paths such as a/../.git and b/../.git lead through the same folders.
            if (step := f"{start.rstrip('/')}/{name}") not in self._resolved:
                self._resolved[step] = resolve(name, start)
            real, links = self._resolved[step]
            self._resolved[path] = real, earlier | links if earlier else links
        return self._resolved[path]

    def real(self, start: str, path: str = "") -> str:
        """Returns the real place of a path that starts at an absolute one."""
        return self.resolve(os.path.join(start, path) if path else start)[0]


def plain_starts(settings: Settings, key: str, *, with_globs: bool = True) -> list[str]:
    """Returns the real folders that a path setting's entries start with, up to any glob."""
    real = Resolver().real
    parts = (split_glob(each) for entry in settings[key] for each in expand_braces(entry))
    bases = (base for base, pattern in parts if with_globs or not pattern)
    return [real(settings.workspace, os.path.expanduser(base)) for base in bases]
