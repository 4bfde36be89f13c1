"""A list of one-line rows with a cursor. A row is drawn only when it is in sight."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic

from textual import events
from textual.binding import BindingType
from textual.content import Content
from textual.geometry import Size
from textual.strip import Strip
from textual.style import Style

from enclave_tui.widgets.cursor_list import CursorList, Item
from enclave_tui.widgets.fitting import strip_of
from enclave_tui.widgets.keys import cursor_keys
from enclave_tui.widgets.line_view import LineView


class RowList(CursorList[Item | str], LineView, Generic[Item]):
    """A row that is a string is a heading, which the cursor skips."""

    BINDINGS: ClassVar[list[BindingType]] = [*cursor_keys("page", 1)]
    DEFAULT_CSS = """
    RowList {
        height: 1fr; overflow-y: scroll; scrollbar-size-vertical: 0;
        & > .list--cursor { background: $block-cursor-blurred-background; }
        &:focus > .list--cursor { background: $primary 25%; text-style: bold; }
    }
    """

    def __init__(self, draw: Callable[[Item, int], Content]) -> None:
        super().__init__()
        self._clicked = -1
        self._draw = draw
        # By place and width: the row as it was last drawn.
        self._drawn: dict[tuple[int, int], tuple[Item | str, Strip]] = {}

    @property
    def row(self) -> Item:
        row = self.items[self.cursor]
        assert not isinstance(row, str)
        return row

    def show(self, rows: Sequence[Item | str], cursor: int) -> None:
        self.items = rows
        self.virtual_size = Size(1, len(rows))
        self.point_at(cursor, -1)

    def point_at(self, index: int, direction: int = 1) -> None:
        index = self.clamped(index)
        if isinstance(self.items[index], str):
            index += direction if index else 1
        super().point_at(index)

    def cursor_rows(self) -> range:
        first = max(self.cursor - 1, 0)
        return range(first, first + 3)

    def on_resize(self) -> None:
        self.scroll_to_cursor()

    def action_move(self, steps: int) -> None:
        self.point_at(self.cursor + steps, 1 if steps > 0 else -1)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        index = event.y + self.scroll_offset.y
        if self.is_on_bar(event) or index >= len(self.items):
            return
        if index == self.cursor == self._clicked:
            # The first click only points, so that a stray one is harmless.
            self.action_choose()
        else:
            self._clicked = index
            self.point_at(index)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._drawn = {}

    def draw_lines(self, first: int, last: int, width: int) -> list[Strip]:
        strips = []
        for index, row in enumerate(self.items[first:last], first):
            if index == self.cursor:
                strips.append(self._strip(row, width, self.cursor_style, "›"))
                continue
            drawn = self._drawn.get((index, width))
            if not drawn or drawn[0] != row:
                drawn = self._drawn[index, width] = row, self._strip(row, width, self.visual_style)
            strips.append(drawn[1])
        return strips + [Strip.blank(width, self.rich_style)] * (last - first - len(strips))

    def _strip(self, row: Item | str, width: int, style: Style, mark: str = " ") -> Strip:
        if isinstance(row, str):
            line = Content.assemble((f" {row} ", "bold $text-primary"), ("─" * width, "$panel"))
        else:
            line = Content(mark) + self._draw(row, width - 2)
        return strip_of(self, line.truncate(width, pad=True), style, width)
