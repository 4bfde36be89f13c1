"""Notes about a text, each of which may lead to a place in it."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

from textual import events
from textual.binding import BindingType
from textual.content import Content
from textual.geometry import Size
from textual.strip import Strip

from enclave_tui.widgets.cursor_list import CursorList
from enclave_tui.widgets.fitting import strip_of
from enclave_tui.widgets.keys import cursor_keys, in_order
from enclave_tui.widgets.profile_tokens import HANGING, pieces


class Note(NamedTuple):
    label: str
    label_style: str
    text: str = ""
    style: str = ""
    # Counted from 1; line 0 leads nowhere.
    line: int = 0
    column: int = 1
    # Otherwise it is cut to one row.
    wraps: bool = True


class NoteList(CursorList[Note]):
    BINDINGS: ClassVar[list[BindingType]] = [
        in_order("enter", "choose", "go to line"),
        *cursor_keys(),
    ]
    DEFAULT_CSS = """
    NoteList {
        scrollbar-gutter: stable; text-wrap: nowrap;
        & > .list--cursor { background: $primary 25%; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        # A note's index, whether this is its first row, and the row's part of its text.
        self._rows: list[tuple[int, bool, str]] = []

    @property
    def room(self) -> int:
        # Less the cursor and the scroll bar.
        return max(self.size.width - 2, 20)

    def show(self, notes: Sequence[Note]) -> None:
        if notes != self.items:
            self.items = notes
            self.cursor = self.clamped(self.cursor)
            self._wrap()

    def on_resize(self) -> None:
        self._wrap()

    def _wrap(self) -> None:
        self._rows = [
            (index, not number, part)
            for index, note in enumerate(self.items)
            for number, part in enumerate(self.parts(note))
        ]
        # A new size lays the whole screen out again, so it changes only when there is overflow.
        overflows = len(self._rows) > self.size.height
        self.virtual_size = Size(1, len(self._rows) if overflows else 1)
        self.refresh()

    def parts(self, note: Note) -> Iterator[str]:
        label, room = len(note.label), self.room
        if not note.wraps:
            # A path is known by its end, and a sentence by its start.
            head = (
                (room - label) // 3 if note.text.startswith(("/", "~", ".")) else room - label - 1
            )
            excess, text = label + len(note.text) - room, note.text
            yield f"{text[:head]}…{text[head + excess + 1 :]}" if excess > 0 else text
            return
        line = note.label + note.text
        yield from (line[max(start, label) : end] for start, end in pieces(line, room))

    def cursor_rows(self) -> range:
        rows = [y for y, row in enumerate(self._rows) if row[0] == self.cursor]
        return range(rows[0], rows[-1] + 1) if rows else range(0)

    def action_move(self, steps: int) -> None:
        if steps == 1 and self.cursor_rows().stop > self.scroll_y + self.size.height:
            # The rest of a note that is taller than the box.
            self.scroll_relative(y=1, animate=False, immediate=True)
        else:
            self.point_at(self.cursor + steps)

    def on_click(self, event: events.Click) -> None:
        if 0 <= (y := self.row_under(event)) < len(self._rows):
            self.point_at(self._rows[y][0])
            self.action_choose()

    def render_line(self, y: int) -> Strip:
        y, style = y + self.scroll_offset.y, self.visual_style
        if y >= len(self._rows):
            return Strip.blank(self.size.width, style.rich_style)
        index, first, part = self._rows[y]
        note, chosen = self.items[index], self.has_focus and index == self.cursor
        label = (note.label, note.label_style) if first else HANGING
        line = Content.assemble("›" if chosen and first else " ", label, (part, note.style))
        return strip_of(self, line, self.cursor_style if chosen else style)
