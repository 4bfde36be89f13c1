"""Splits a profile into rows and coloured tokens, so that only lines in sight are highlighted."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Literal

from pygments.token import (
    Comment,
    Error,
    Keyword,
    Name,
    Number,
    Punctuation,
    String,
    Text,
    _TokenType,
)
from rich.cells import chop_cells
from rich.style import Style as RichStyle
from textual.markup import parse_style
from textual.widget import Widget

from enclave_tui.sbpl import lexer

# In Textual's style syntax. Bold keeps allow and deny apart from the rest without colour.
TOKEN_STYLES: dict[_TokenType, str] = {
    lexer.ALLOW: "bold $text-success",
    lexer.DENY: "bold $text-error",
    lexer.OPERATION: "$text-primary",
    lexer.FILTER: "$text-accent",
    lexer.MODIFIER: "italic $text-accent",
    lexer.PARAMETER: "$text-warning",
    Comment: "italic $foreground 55%",
    Error: "underline $text-error",
    Keyword: "bold $text-accent",
    Name.Builtin: "$text-accent",
    Name.Constant: "$text-warning",
    Number: "$text-warning",
    Punctuation: "$foreground 55%",
    String: "$text-secondary",
    String.Regex: "italic $text-secondary",
}
Language = Literal["seatbelt", "bubblewrap"]

_LEXER = lexer.SeatbeltLexer()
# Comments and strings, some of which go on over several lines.
_ENCLOSED = re.compile(r'(?s);[^\n]*|#\\.|#\|.*?(?:\|#|\Z)|#"[^"]*"?|"(?:[^"\\]+|\\.?)*"?')
_ARGUMENT = re.compile(r"\s+|#.*|(?:'[^']*'|\S)+")
_OPTIONS = {"--bind": lexer.ALLOW, "--bind-try": lexer.ALLOW, "--tmpfs": lexer.DENY}
HANGING = "    "


@cache
def styled_kind(token: _TokenType) -> _TokenType | None:
    """Return the key of TOKEN_STYLES that covers this token, if any does."""
    kind: _TokenType | None = token
    while kind is not None and kind not in TOKEN_STYLES:
        kind = kind.parent
    return kind


def token_styles(widget: Widget) -> dict[_TokenType, RichStyle]:
    """Resolve TOKEN_STYLES in the current theme, as foreground colours for this widget."""
    variables, base = widget.app.theme_variables, widget.visual_style
    styles = {}
    for kind, written in TOKEN_STYLES.items():
        style = (base + parse_style(written, variables)).rich_style
        styles[kind] = style.without_color + RichStyle(color=style.color)
    return styles


def pieces(line: str, width: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each wrapped row, breaking after a space or a slash."""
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
    """Yield each line that starts inside a string or a comment, and what opened that."""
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
