"""Globs in path settings: * and ? within a name, [a-z] for a character, ** across folders."""

import os
from collections.abc import Callable, Iterable
from functools import cache
from itertools import pairwise

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.folder_search import Found, Stamp, is_closed, listing, search
from enclave_tui.base.paths import lineage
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
    return "".join(f"\\{c}" if c in "*?[{\\" else c for c in text)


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


def name_filter(steps: Iterable[str]) -> Callable[[list[str]], list[str]]:
    """Returns a quick way to pick the names that may match one of these globs, in any case."""
    distinct = set(steps)
    plain = {fold(step) for step in distinct if not has_glob(step) and "\\" not in step}
    wild = [step for step in distinct if has_glob(step) or "\\" in step]
    exact, folded = [matcher(step) for step in wild], [matcher(fold(step)) for step in wild]

    def pick(names: list[str]) -> list[str]:
        # Folding them as one text is many times quicker.
        forms = fold("/".join(names)).split("/")
        picked = plain.intersection(forms).union(*(filter(test, forms) for test in folded))
        as_written = {name for test in exact for name in filter(test, names)}
        if not picked and not as_written:
            return []
        pairs = zip(names, forms, strict=False)
        return [name for name, form in pairs if form in picked or name in as_written]

    return pick


class Finder:
    """Expands patterns. Those that it is told of at the start share one search for their `**`."""

    def __init__(self, expected: Iterable[str] = (), seen: dict[str, Stamp] | None = None) -> None:
        self._seen = seen
        self._sought = {step for pattern in expected for step in _after_stars(pattern)}
        self._searches: dict[tuple[str, str], Found] = {}

    def matches(self, base: str, pattern: str, *, with_closed: bool = False) -> list[str]:
        """Returns the matches. `with_closed` adds the folders that may hold some out of sight."""
        self._sought.update(_after_stars(pattern))
        places, anywhere = {base.rstrip("/")}, False
        closed: set[str] = set()
        for step in pattern.split("/"):
            if step == "**":
                anywhere = True
                continue
            candidates = [self._below(p) if anywhere else _inside(p) for p in places]
            closed.update(folder for each in candidates for folder in each.closed)
            parts = (path.rpartition("/") for each in candidates for path in each.paths)
            places = {f"{at}/{name}" for at, _, name in parts if _matching(step, [name], at or "/")}
            anywhere = False
        places |= closed if with_closed else set()
        found = [path for path in places if places.isdisjoint(lineage(os.path.dirname(path)))]
        if len(found) > MAX_MATCHES:
            raise EnclaveError(
                f"{base}/{pattern} matches more than the limit of {MAX_MATCHES} paths. "
                "Name the folders that hold them instead."
            )
        return sorted(found)

    def _below(self, root: str) -> Found:
        query = "/".join(["names", *sorted(self._sought)])
        if (root, query) not in self._searches:
            pick = name_filter(self._sought)
            real = os.path.realpath(root or "/")
            found = search(real, query, lambda _, names, inner: (pick(names), inner), self._seen)
            start = len(real.rstrip("/"))
            renamed = ([root + path[start:] for path in paths] for paths in found)
            self._searches[root, query] = Found(*renamed)
        return self._searches[root, query]


def _after_stars(pattern: str) -> list[str]:
    return [step for before, step in pairwise(pattern.split("/")) if before == "**" != step]


def _inside(folder: str) -> Found:
    if os.path.isdir(folder) and is_closed(os.stat(folder)):
        return Found([], [folder])
    return Found([f"{folder}/{name}" for name in listing(folder or "/")[0]], [])


def _matching(step: str, names: list[str], folder: str) -> list[str]:
    exact, folded = matcher(step), matcher(fold(step))
    return [name for name in names if exact(name) or (folded(fold(name)) and ignores_case(folder))]
