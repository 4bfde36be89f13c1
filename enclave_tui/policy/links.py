"""Finds where a dotfile manager keeps a folder's files. Stow links ~/.aws/config, not ~/.aws."""

import os
import stat
from collections.abc import Iterator
from itertools import islice

from enclave_tui.base import locations
from enclave_tui.base.paths import is_within, resolve

# The search is bounded, as a secret may be a browser's profile.
_MAX_DEPTH, _MAX_ENTRIES = 3, 300


def links_out_of(folder: str) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Yields each link that leaves the folder, its real target, and outside links on the way."""
    pending, left = [(folder, 1)], _MAX_ENTRIES
    for inner, depth in pending:
        try:
            with os.scandir(inner) as scan:
                entries = list(islice(scan, left))
        except OSError:
            continue
        left -= len(entries)
        for entry in entries:
            if entry.is_symlink():
                real, links = resolve(entry.name, inner)
                if not is_within(real, folder) and not is_within(locations.home(), real):
                    yield entry.path, real, tuple(x for x in links if not is_within(x, folder))
            elif depth < _MAX_DEPTH and left and entry.is_dir():
                pending.append((entry.path, depth + 1))


def is_private_file(path: str) -> bool:
    """Returns whether the path is a personal file, and not a program, folder or system file."""
    if not os.path.isfile(path):
        return False
    mode = os.stat(path).st_mode
    personal = is_within(path, locations.home()) or not mode & stat.S_IROTH
    return personal and not mode & stat.S_IXUSR
