"""Matches the allow patterns of unboxexec with RE2, which takes linear time on any input."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import re2

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False


@cache
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern.encode(errors="surrogateescape"), _OPTIONS)


def pattern_problem(pattern: str) -> str:
    try:
        _compiled(pattern)
    except re2.error as error:
        return bytes(error.args[0]).decode(errors="replace")
    return ""


def pattern_size(pattern: str) -> int:
    """Returns how many instructions a valid pattern compiles to, as a measure of its cost."""
    return int(_compiled(pattern).programsize)


def first_match(patterns: Iterable[str], argv: Sequence[str]) -> str | None:
    subject = " ".join(argv).encode(errors="surrogateescape")
    return next((pattern for pattern in patterns if _compiled(pattern).match(subject)), None)
