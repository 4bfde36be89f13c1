"""Cuts a profile into what one row shows, so that only the lines in sight are highlighted."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from pygments.token import Comment, Name, String, Text, _TokenType
from rich.cells import chop_cells

from enclave_tui.sbpl import lexer
from enclave_tui.widgets.profile_colours import styled_kind

Language = Literal["seatbelt", "bubblewrap"]

_LEXER = lexer.SeatbeltLexer()
# Comments and strings, some of which go on over several lines.
_ENCLOSED = re.compile(r'(?s);[^\n]*|#\\.|#\|.*?(?:\|#|\Z)|#"[^"]*"?|"(?:[^"\\]+|\\.?)*"?')
_ARGUMENT = re.compile(r"\s+|#.*|(?:'[^']*'|\S)+")
_OPTIONS = {"--bind": lexer.ALLOW, "--bind-try": lexer.ALLOW, "--tmpfs": lexer.DENY}
HANGING = "    "


def pieces(line: str, width: int) -> Iterator[tuple[int, int]]:
    """Breaks after a space or a slash where there is one."""
    start = 0
    while True:
        room = width - len(HANGING) if start else width
        piece = line[start : start + room]
        if not piece.isascii():
            piece = chop_cells(piece, room)[0]
        if start + len(piece) >= len(line):
            yield start, len(line)
            return
        length = piece.rfind(" ", room // 2) + 1 or piece.rfind("/", room // 2) + 1 or len(piece)
        yield start, start + length
        start += length


def openers(text: str) -> Iterator[tuple[int, str]]:
    """Each line that starts inside a string or a comment, and what opened that."""
    line = counted = 0
    for match in _ENCLOSED.finditer(text):
        if inside := match[0].count("\n"):
            line += text.count("\n", counted, match.start())
            counted = match.start()
            opener = match[0][:2] if match[0][0] == "#" else '"'
            yield from ((line + step, opener) for step in range(1, inside + 1))


@lru_cache(maxsize=1024)
def tokens(line: str, opener: str, language: Language) -> list[tuple[int, _TokenType | None, str]]:
    if language == "seatbelt":
        found = _LEXER.get_tokens_unprocessed(opener + line)
    else:
        found = ((m.start(), _argument_kind(m[0]), m[0]) for m in _ARGUMENT.finditer(line))
    return [(place - len(opener), styled_kind(kind), word) for place, kind, word in found]


def _argument_kind(word: str) -> _TokenType:
    if word.startswith("--"):
        return _OPTIONS.get(word, lexer.OPERATION)
    return {"#": Comment, "/": String, "'": String, "$": Name.Constant}.get(word[0], Text)
