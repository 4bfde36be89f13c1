"""Compares paths, finds programs, and resolves links while recording each one.

A volume may ignore case and Unicode form. So use `real_path` for a path that is stored or is a
key, and compare with `is_within`, `same_path`, `ends_with` or a `PathSet`, never as text. They ask
the disk only about paths that differ in nothing else, and never take two files for one.
"""

import os
from collections.abc import Callable, Iterable, Iterator

from enclave_tui.base.spelling import fold, is_same_file, is_same_name, stored_name

# The kernel's limits.
MAX_PATH, MAX_LINKS = 4096, 40
# A Mac has /Users, among others, here too. Seatbelt knows only the shorter names.
_DATA_VOLUME = "/System/Volumes/Data/"


def is_within(path: str, folder: str) -> bool:
    path, folder = f"{path}/", f"{folder.rstrip('/')}/"
    if path.startswith(folder):
        return True
    return fold(path).startswith(fold(folder)) and _names_agree(path, folder)


def same_path(one: str, other: str) -> bool:
    return one == other or (fold(one) == fold(other) and _names_agree(one, f"{other}/"))


def ends_with(path: str, names: str) -> bool:
    """Tells whether a path's last names are these, such as `.git/hooks`."""
    start = path.rsplit("/", names.count("/") + 1)[0]
    return same_path(path, f"{start}/{names}")


def _names_agree(path: str, folder: str) -> bool:
    above = ""
    for one, other in zip(path.split("/"), folder.split("/")[:-1], strict=False):
        if one != other and not (above[:1] == "/" and is_same_name(above[:-1], one, other)):
            return False
        above += f"{other}/"
    return True


class PathSet:
    """A set of paths, which holds each of them under any spelling that its volume accepts."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._alike: dict[str, set[str]] = {}
        for path in paths:
            self.add(path)

    def add(self, path: str) -> None:
        self._alike.setdefault(fold(path), set()).add(path)

    def __contains__(self, path: str) -> bool:
        if not (alike := self._alike.get(fold(path))):
            return False
        return path in alike or any(same_path(path, each) for each in alike)

    def covers(self, path: str) -> bool:
        """Tells whether the set holds the path, or a folder above it."""
        for folder in lineage(fold(path)):
            for each in self._alike.get(folder, ()):
                if is_within(path, each):
                    return True
        return False

    def __len__(self) -> int:
        return sum(map(len, self._alike.values()))

    def __bool__(self) -> bool:
        return bool(self._alike)


def is_device(path: str) -> bool:
    return is_within(path, "/dev") and not is_within(path, "/dev/shm")


def lineage(path: str) -> Iterator[str]:
    """Yields the path, then each of its ancestors up to /."""
    while len(path) > 1:
        yield path
        path = path[: path.rfind("/")]
    yield "/"


def with_ancestors(paths: Iterable[str]) -> set[str]:
    """Returns the paths and all folders above them, passing each folder only once."""
    found: set[str] = set()
    for path in paths:
        while path not in found:
            found.add(path)
            path = path.rpartition("/")[0] or "/"
    return found


def real_path(path: str) -> str:
    """Returns the absolute path without links, spelled as its volume stores it."""
    return resolve(path if path.startswith("/") else f"{os.getcwd()}/{path}")[0]


def resolve(path: str, start: str = "/") -> tuple[str, dict[str, str]]:
    """Returns the real path from the real folder `start`, and each link followed: place → text."""
    links: dict[str, str] = {}
    real, followed = start.rstrip("/"), 0
    remaining = path.split("/")[::-1]
    while remaining:
        name = remaining.pop()
        if name in ("", "."):
            continue
        if name == "..":
            real = real.rpartition("/")[0]
            continue
        step = f"{real}/{name}"
        try:
            target = os.readlink(step) if followed < MAX_LINKS else ""
        except (FileNotFoundError, NotADirectoryError):
            real = step
            continue
        except OSError:
            target = ""
        step = f"{real}/{stored_name(real, name)}"
        if step.startswith(_DATA_VOLUME) and is_same_file(step, step[len(_DATA_VOLUME) - 1 :]):
            step = step[len(_DATA_VOLUME) - 1 :]
        if not target:
            real = step
            continue
        followed += 1
        links[step] = target
        real = "" if target.startswith("/") else real
        remaining += target.split("/")[::-1]
    return real or "/", links


def with_ending(path: str) -> list[str]:
    """Returns the files that a path such as /a/*.toml stands for, or else the path itself."""
    folder, _, name = path.rpartition("/")
    if name[:1] != "*":
        return [path]
    names = os.listdir(folder) if os.access(f"{folder}/.", os.R_OK) else []
    return [f"{folder}/{each}" for each in sorted(names) if fold(each).endswith(fold(name[1:]))]


def is_program(path: str) -> bool:
    return os.access(path, os.X_OK) and os.path.isfile(path)


def programs_named(name: str, search_path: str | None = None) -> Iterator[str]:
    """Yields the executables that a PATH search finds, best first, skipping relative folders.

    By default it searches our own PATH.
    """
    if search_path is None:
        search_path = os.environ.get("PATH", os.defpath)
    for folder in search_path.split(":"):
        candidate = os.path.join(folder, name)
        if os.path.isabs(folder) and is_program(candidate):
            yield candidate


def safe_search_path(is_unsafe: Callable[[str], bool]) -> str:
    """Returns our PATH without its relative and unsafe entries."""
    folders = os.environ.get("PATH", os.defpath).split(":")
    return ":".join(f for f in folders if os.path.isabs(f) and not is_unsafe(f)) or os.defpath


def unversioned_name(program: str) -> str:
    """Returns a program's name without its folder and version, as "python" for python3.12."""
    return os.path.basename(program).rstrip("0123456789.")
