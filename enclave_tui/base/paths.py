"""Compares paths, finds programs, and resolves links while recording each one."""

import os
from collections.abc import Callable, Iterator

# The kernel's limits.
MAX_PATH, MAX_LINKS = 4096, 40


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def is_device(path: str) -> bool:
    return is_within(path, "/dev") and not is_within(path, "/dev/shm")


def lineage(path: str) -> Iterator[str]:
    """Yields the path, then each of its ancestors up to /."""
    while len(path) > 1:
        yield path
        path = path[: path.rfind("/")]
    yield "/"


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
        except OSError:
            target = ""
        if not target:
            real = step
            continue
        followed += 1
        links[step] = target
        real = "" if target.startswith("/") else real
        remaining += target.split("/")[::-1]
    return real or "/", links


def is_program(path: str) -> bool:
    return os.access(path, os.X_OK) and os.path.isfile(path)


def programs_named(name: str, search_path: str) -> Iterator[str]:
    """Yields the executables that a PATH search finds, best first, skipping relative folders."""
    for folder in search_path.split(":"):
        candidate = os.path.join(folder, name)
        if os.path.isabs(folder) and is_program(candidate):
            yield candidate


def safe_search_path(is_unsafe: Callable[[str], bool]) -> str:
    """Returns our PATH without its relative and unsafe entries."""
    folders = os.environ.get("PATH", os.defpath).split(":")
    return ":".join(f for f in folders if os.path.isabs(f) and not is_unsafe(f)) or os.defpath
