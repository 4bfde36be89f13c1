"""Globs in path settings: * and ? within a name, [a-z] for a character, ** across folders."""

import os
from collections.abc import Callable
from functools import cache

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.spelling import fold, ignores_case

# Each match becomes a mount, and bubblewrap's cost grows with the square of their number.
MAX_MATCHES = 500
_TOKEN = r"(?s)\\.|(?<![^/])\*\*/|\*+|\?|\[[!^]?(?:[0-9A-Za-z_.]|(?<=\w)-(?=\w))+\]|."


def has_glob(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text


def split_glob(entry: str) -> tuple[str, str]:
    """Splits an entry into the plain folder that it starts with and the pattern below that."""
    names = entry.split("/")
    # Everything in a folder is the folder: one mount, however many files it holds.
    while names and (names[-1] in ("*", "**") or (not names[-1] and len(names) > 1)):
        names.pop()
    first = next((index for index, name in enumerate(names) if has_glob(name)), len(names))
    base = "/".join(names[:first]) or ("/" if entry.startswith("/") else ".")
    return base, "/".join(name for name in names[first:] if name not in ("", "."))


def escape_regex(text: str) -> str:
    return "".join(f"\\{c}" if c in r"\.+*?()|[]{}^$" else c for c in text)


def escape_glob(text: str) -> str:
    return "".join(f"\\{c}" if c in "*?[\\" else c for c in text)


def glob_regex(pattern: str) -> str:
    """Converts a glob to a regex that Python, RE2 and Seatbelt accept. A backslash quotes."""
    import re

    parts = []
    for token in re.findall(_TOKEN, pattern):
        if token == "**/":
            parts.append("([^/]+/)*")
        elif token[0] == "*" or token == "?":
            parts.append("[^/]" if token == "?" else "[^/]*")
        elif len(token) > 2 and _is_valid_class(token):
            parts.append(f"[^/{token[2:]}" if token[1] in "!^" else token)
        else:
            parts.append(escape_regex(token[1] if len(token) == 2 else token))
    return "".join(parts)


def _is_valid_class(token: str) -> bool:
    import re

    return all(low <= high for low, high in re.findall(r"(?=(.)-(.))", token))


@cache
def matcher(pattern: str) -> Callable[[str], object]:
    """Returns a test of whether a relative path matches the glob or lies below a match."""
    regex = f"{glob_regex(pattern)}(/|$)"
    # Names are untrusted, and many stars would let one make Python's engine backtrack for ever.
    if pattern.replace("**/", "*").count("*") > 3:
        import re2

        compiled = re2.compile(os.fsencode(regex))
        return lambda path: compiled.match(os.fsencode(path))
    import re

    return re.compile(regex.replace("(/|$)", r"(/|\Z)")).match


def matches(pattern: str, relative: str, folder: str) -> bool:
    """Applies `matcher`, and ignores case if the folder that holds the path's last name does."""
    if matcher(pattern)(relative):
        return True
    return bool(matcher(fold(pattern))(fold(relative))) and ignores_case(folder)


class Finder:
    """Expands patterns, reading each folder once however many of them pass through it."""

    def __init__(self) -> None:
        self._listings: dict[str, tuple[list[str], list[str]]] = {}

    def matches(self, base: str, pattern: str) -> list[str]:
        steps = pattern.split("/")
        found: set[str] = set()
        pending, seen = [(base.rstrip("/"), 0)], set()
        while pending:
            folder, index = place = pending.pop()
            if place in seen or folder in found:
                continue
            seen.add(place)
            if folder not in self._listings:
                self._listings[folder] = listing(folder or "/")
            names, subfolders = self._listings[folder]
            if steps[index] == "**":
                pending += [(f"{folder}/{name}", index) for name in subfolders]
                while steps[index] == "**" and index + 1 < len(steps):
                    index += 1
            paths = [f"{folder}/{name}" for name in _matching(steps[index], names, folder)]
            if index + 1 < len(steps):
                pending += [(path, index + 1) for path in paths]
            else:
                found.update(paths)
            if len(found) > MAX_MATCHES:
                raise EnclaveError(
                    f"{base}/{pattern} matches more than the limit of {MAX_MATCHES} paths. "
                    "Name the folders that hold them instead."
                )
        return sorted(found)


def _matching(step: str, names: list[str], folder: str) -> list[str]:
    exact, folded = matcher(step), matcher(fold(step))
    return [name for name in names if exact(name) or (folded(fold(name)) and ignores_case(folder))]


def listing(folder: str) -> tuple[list[str], list[str]]:
    """Returns every name in a folder, and those among them that are folders and not links."""
    try:
        with os.scandir(folder) as scan:
            entries = list(scan)
        folders = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
        return [entry.name for entry in entries], folders
    except OSError:
        return [], []
