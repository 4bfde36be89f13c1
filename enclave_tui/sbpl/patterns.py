"""Matches Seatbelt's regexes with RE2, and recognises those that only spell a path."""

import re
from functools import lru_cache

from enclave_tui.base.fast_imports import Any, NamedTuple

# Plain text: ordinary characters, escaped punctuation, and one-character classes such as [.].
_PLAIN = r"[^.^$*+?()\[\]{}|\\]|\\[^0-9A-Za-z]|\[[^\]\[\\^]\]"
_UNQUOTE = re.compile(r"\\(.)|\[(.)\]", re.DOTALL)
_STEM = re.compile(rf"\^((?>(?:(?:{_PLAIN})(?![*?{{]))*))")
_SPELLING = re.compile(rf"\^((?>(?:{_PLAIN}|\.(?![*+]))*))(.*)", re.DOTALL)
_STRUCTURE = re.compile(r"\\.|\[\^?\]?[^\]]*+\]?|[()|]", re.DOTALL)
# What may follow the plain text, and the kind of filter that makes it.
_ENDINGS = {
    "$": "literal",
    **dict.fromkeys(("", ".*", ".*$"), "prefix"),
    **dict.fromkeys(("(/|$)", "($|/)", "(/.*)?$", "(/.*|$)", "($|/.*)", "(/.+)?$"), "subpath"),
}


class Spelling(NamedTuple):
    kind: str
    path: str
    exact: bool  # False when a bare dot was read as a dot, so that the regex matches more


def _unquote(text: str) -> str:
    return _UNQUOTE.sub(lambda match: match[1] or match[2], text)


@lru_cache(maxsize=16_384)
def stem(pattern: str) -> str:
    """Returns text that every match starts with."""
    match = _STEM.match(pattern)
    if not match:
        return ""
    depth = 0
    for token in _STRUCTURE.findall(pattern) if "|" in pattern else ():
        depth += {"(": 1, ")": -1}.get(token, 0)
        if token == "|" and depth <= 0:
            return ""
    return _unquote(match[1])


def spelling(pattern: str) -> Spelling | None:
    """Returns the literal, subpath or prefix that an anchored regex spells, if it does."""
    match = _SPELLING.match(pattern)
    if not match:
        return None
    path, ending = _unquote(match[1]), match[2]
    kind = "prefix" if ending in (".+", ".+$") and path.endswith("/") else _ENDINGS.get(ending)
    if kind is None or (kind == "subpath" and path.endswith("/")):
        return None
    return Spelling(kind, path, "." not in _UNQUOTE.sub("", match[1]))


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


@lru_cache(maxsize=16_384)
def _compile(pattern: str, exact_case: bool) -> Any:
    """Returns the compiled pattern, or a string that says what is wrong with it."""
    import re2

    options = re2.Options()
    options.log_errors = False
    options.case_sensitive = exact_case
    options.dot_nl = True
    options.never_capture = True
    options.max_mem = 1 << 20
    try:
        return re2.compile(_encode(pattern), options)
    except re2.error as error:
        reason = error.args[0]
        return reason.decode(errors="replace") if isinstance(reason, bytes) else str(reason)


def problem(pattern: str) -> str | None:
    compiled = _compile(pattern, False)
    return compiled if isinstance(compiled, str) else None


def search(pattern: str, text: str, exact_case: bool) -> bool | None:
    """Returns whether the pattern matches, or None when RE2 can't run it."""
    compiled = _compile(pattern, exact_case)
    return None if isinstance(compiled, str) else compiled.search(_encode(text)) is not None
