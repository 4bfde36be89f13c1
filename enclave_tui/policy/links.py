"""Finds where a dotfile manager keeps a folder's files. Stow links ~/.aws/config, not ~/.aws."""

import os
import stat
from collections.abc import Iterator

from enclave_tui.base import locations
from enclave_tui.base.folder_search import search
from enclave_tui.base.paths import is_within, resolve


def links_out_of(folder: str) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Yields each link that leaves a real folder, its real target, and outside links on the way."""
    if not os.path.isdir(folder):
        return
    for link in search(folder, "links", _links_among).paths:
        inner, _, name = link.rpartition("/")
        real, links = resolve(name, inner)
        if not is_within(real, folder) and not is_within(locations.home(), real):
            yield link, real, tuple(each for each in links if not is_within(each, folder))


def _links_among(folder: str, _: list[str], subfolders: list[str]) -> tuple[list[str], list[str]]:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in entries if entry.is_symlink()], subfolders
    except OSError:
        return [], []


def is_private_file(path: str) -> bool:
    """Returns whether the path is a personal file, and not a program, folder or system file."""
    if not os.path.isfile(path):
        return False
    mode = os.stat(path).st_mode
    personal = is_within(path, locations.home()) or not mode & stat.S_IROTH
    return personal and not mode & stat.S_IXUSR
