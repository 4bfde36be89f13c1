"""Fits text into a line or a border."""

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from textual.content import Content
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget

from enclave_tui.widgets.textual_internals import style_parser


def shortened(text: str, width: int, *, head: int | None = None) -> str:
    """Cut the middle out of a path to fit. `head` is how much of its start stays."""
    if cell_len(text) <= width:
        return text
    start = set_cell_size(text, width // 3 if head is None else head)
    end = text[-width:]
    while end and cell_len(start) + 1 + cell_len(end) > width:
        end = end[1:]
    return f"{start}…{end}"


def spread(left: Content, right: Content, width: int) -> Content:
    """Return one line with `right` at its end, cutting `left` to fit."""
    room = max(0, width - right.cell_length - (1 if right else 0))
    return left.truncate(room, ellipsis=True, pad=True) + (" " if right else "") + right


def strip_of(widget: Widget, line: Content, style: Style, width: int = 0) -> Strip:
    """Render one line for Textual's line API, with the theme's variables resolved."""
    width = width or widget.scrollable_content_region.width
    parts = line.truncate(width, ellipsis=True).render(
        style, end="", parse_style=style_parser(widget)
    )
    strip = Strip([Segment(text, part.rich_style) for text, part in parts])
    return strip.adjust_cell_length(width, style.rich_style)
