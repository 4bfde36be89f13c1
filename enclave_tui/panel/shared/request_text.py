"""Lays a request's untrusted words out in rows that can't pass for anything else.

Our labels have a column of their own, and untrusted text never starts in it.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rich.cells import cell_len, chop_cells
from textual.content import Content

from enclave_tui.base.text import quoted, visible

LABEL_WIDTH = 8
# In the label column: this row goes on with the word above, with no space between.
CONTINUED = "↳"
LINE_END = "↵"
_BETWEEN_WORDS = re.compile(r" |(?<=\n)")
_SLICE = 2000
_HARD_TO_SEE = re.compile(r"^ +| +$| {2,}")


class TextRow(NamedTuple):
    text: str
    continued: bool
    # How many characters of the words have been shown by its end, with one after each word.
    shown: int


class _Spellings(dict[int, str]):
    """Spells out more than `visible`: whatever stacks, reorders, or could draw our marks."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        plain = character.isascii() or (
            unicodedata.category(character)[0] in "LNP"
            and unicodedata.bidirectional(character) not in ("R", "AL", "AN")
            and cell_len(character) > 0
        )
        self[code] = visible(character) if plain else character.encode("unicode_escape").decode()
        return self[code]


_SPELLINGS = _Spellings()


def spelled(text: str) -> str:
    return text.translate(_SPELLINGS)


def _pieces(word: str) -> Iterator[tuple[str, int]]:
    """Yield the quoted word in slices with their lengths, so that a huge one costs no pause."""
    start = word[:_SLICE]
    if word == start and spelled(word) == word:
        yield quoted(word), len(word)
        return
    for offset in range(0, len(word), _SLICE):
        source = word[offset : offset + _SLICE]
        text = spelled(source.replace("\\", "\\\\").replace("'", "\\'"))
        opening, closing = "" if offset else "$'", "'" if offset + _SLICE >= len(word) else ""
        yield opening + text + closing, len(source)


def _unquoted_pieces(word: str) -> Iterator[tuple[str, int]]:
    for offset in range(0, len(word) or 1, _SLICE):
        source = word[offset : offset + _SLICE]
        yield LINE_END.join(map(spelled, source.split("\n"))), len(source)


def words_of(text: str) -> list[str]:
    """Split text for `wrapped` without quoting. A word that ends a line keeps its line break."""
    return _BETWEEN_WORDS.split(text)


def wrapped(words: Iterable[str], width: int, *, quote: bool = True) -> Iterator[TextRow]:
    """Yield rows that break between words, or with `continued` inside one that is too wide."""
    line, continued, shown = "", False, 0
    for word in words:
        first = True
        for text, length in _pieces(word) if quote else _unquoted_pieces(word):
            if first and line and cell_len(line) + 1 + cell_len(text) > width:
                yield TextRow(line, continued, shown)
                line, continued = "", False
            line += f" {text}" if first and line else text
            first = False
            *full, line = _chopped(line, width)
            for count, part in enumerate(full, 1):
                yield TextRow(part, continued, shown + length * count // (len(full) + 1))
                continued = True
            shown += length
        shown += 1
        if not quote and word.endswith("\n"):
            yield TextRow(line, continued, shown)
            line, continued = "", False
    if line:
        yield TextRow(line, continued, shown)


def _chopped(text: str, width: int) -> list[str]:
    if text.isascii():
        return [text[start : start + width] for start in range(0, len(text) or 1, width)]
    return chop_cells(text, width)


def size_of(words: list[str]) -> int:
    """Return the words' length as `TextRow.shown` counts it."""
    return sum(map(len, words)) + len(words)


def labelled(label: str, row: TextRow, style: str = "") -> Content:
    # A space at the edge of a row, or one of several, can only be inside a quoted word.
    text = _HARD_TO_SEE.sub(lambda spaces: "␣" * len(spaces[0]), row.text)
    if row.continued:
        label = CONTINUED.rjust(LABEL_WIDTH - 1)
    return Content.assemble((label.ljust(LABEL_WIDTH), "$text-muted"), (text, style))
