"""What the emulator shows, as plain values that are safe to send to the outer terminal."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from rich.cells import cell_len

Rgb = tuple[int, int, int]
Colour = int | Rgb | None
"""A palette index, a true colour, or the default."""

MAX_CODEPOINTS_PER_CELL = 16

# Controls, line separators, bidirectional controls and surrogates.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u206f\ud800-\udfff]"
)


class CellStyle(NamedTuple):
    foreground: Colour = None
    background: Colour = None
    bold: bool = False
    faint: bool = False
    italic: bool = False
    underline: bool = False
    inverse: bool = False
    invisible: bool = False
    strikethrough: bool = False
    overline: bool = False


class ScreenRow(NamedTuple):
    runs: list[tuple[str, CellStyle]]
    selected: range

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.runs).rstrip(" ")


class Cursor(NamedTuple):
    x: int
    y: int
    width: int
    shape: Literal["bar", "block", "underline"]


class Colours(NamedTuple):
    """What a program learns when it asks for the terminal's colours."""

    foreground: Rgb
    background: Rgb
    ansi: tuple[Rgb, ...]
    dark: bool


def without_controls(text: str) -> str:
    return _UNSAFE.sub("", text)


@lru_cache(maxsize=16384)
def fit(grapheme: str, width: int) -> str:
    """Returns one cell's text, made harmless and exactly as wide to Rich as to the emulator."""
    # A joiner at the end would swallow the next cell.
    text = without_controls(grapheme).rstrip("\u200d")
    for candidate in (text, text[:1], "\ufffd"):
        if (length := cell_len(candidate)) <= width:
            break
    padding = " " * (width - length)
    return candidate + padding if length else padding + candidate
