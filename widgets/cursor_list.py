"""Lists with a cursor. They draw only the rows in sight, so replacing thousands is quick."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style

from enclave_tui.widgets.fitting import strip_of
from enclave_tui.widgets.keys import ALL_THE_WAY, cursor_keys
from enclave_tui.widgets.line_view import LineView

Item = TypeVar("Item")


class CursorList(ScrollView, Generic[Item], can_focus=True):
    """Holds the items and the cursor. A subclass draws them, and says what a click does."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"list--cursor"}
    DEFAULT_CSS = "CursorList { overflow-x: hidden; scrollbar-size-vertical: 1; }"
    items: Sequence[Item] = ()
    cursor = 0

    class Moved(Message):
        """The cursor has moved."""

    class Chosen(Message):
        def __init__(self, source: "CursorList[Any]", item: object) -> None:
            super().__init__()
            self.source, self.item = source, item

    @property
    def current(self) -> Item | None:
        return self.items[self.cursor] if self.items else None

    @property
    def cursor_style(self) -> Style:
        return self.get_visual_style("list--cursor")

    def clamped(self, index: int) -> int:
        return max(0, min(index, len(self.items) - 1))

    def cursor_rows(self) -> range:
        """Return the rows to keep in sight for the cursor's item."""
        return range(self.cursor, self.cursor + 1)

    def scroll_to_cursor(self) -> None:
        if rows := self.cursor_rows()[: self.size.height]:
            region = Region(0, rows.start, 1, len(rows))
            self.scroll_to_region(region, animate=False, immediate=True, x_axis=False)

    def point_at(self, index: int) -> None:
        self.cursor = self.clamped(index)
        self.scroll_to_cursor()
        self.refresh()
        self.post_message(self.Moved())

    def action_move(self, steps: int) -> None:
        self.point_at(self.cursor + steps)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.size.height)

    def action_choose(self) -> None:
        if self.items:
            self.post_message(self.Chosen(self, self.current))

    def row_under(self, event: events.MouseEvent) -> int:
        """Return the row that the mouse is on, or -1 on the border."""
        offset = event.get_content_offset(self)
        return -1 if offset is None else self.scroll_offset.y + offset.y


class LineList(CursorList[Item]):
    """Shows each item on one line. A double click chooses one."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", show=False),
        Binding("up,k", "move(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("end", f"move({ALL_THE_WAY})", show=False),
        Binding("home", f"move(-{ALL_THE_WAY})", show=False),
    ]
    DEFAULT_CSS = """
    LineList {
        padding: 0 1 0 0; text-wrap: nowrap;
        &:focus > .list--cursor { background: $block-cursor-blurred-background; }
    }
    """

    def __init__(
        self, line: Callable[[Item], Content], title: str = "", when_empty: str = ""
    ) -> None:
        super().__init__(classes="box" if title else None)
        self.border_title = title
        self.when_empty, self._line = when_empty, line
        # Whether the cursor shows without the focus too, as when it decides what else is shown.
        self.keeps_cursor = False

    def show(
        self, items: Sequence[Item], *, follow_top: bool = False, cursor: int | None = None
    ) -> None:
        """Replace the items. The cursor stays on its own, or with `follow_top` at the top."""
        before, top = self.cursor, self.scroll_offset.y
        follows = follow_top and not before and not top
        if cursor is None:
            stays = not follows and self.current in items
            cursor = items.index(self.current) if stays else before
        self.items = items
        self.cursor = self.clamped(cursor)
        self.virtual_size = Size(0, max(1, len(items)))
        if before != self.cursor:
            # What is being read stays where it is, however much arrives above it.
            top = top + self.cursor - before if self.cursor else 0
            self.scroll_to(y=top, animate=False, immediate=True, force=True)
        self.refresh(layout=self.styles.is_auto_height)

    def on_click(self, event: events.Click) -> None:
        if 0 <= (index := self.row_under(event)) < len(self.items):
            self.point_at(index)
            if event.chain == 2:
                self.action_choose()

    def render_line(self, y: int) -> Strip:
        index, style, line = self.scroll_offset.y + y, self.visual_style, Content()
        if index < len(self.items):
            chosen = index == self.cursor and (self.has_focus or self.keeps_cursor)
            line = Content("▸" if chosen else " ") + self._line(self.items[index])
            style = self.cursor_style if chosen else style
        elif index == 0:
            line = Content.styled(f" {self.when_empty}", "$text-muted")
        return strip_of(self, line, style)


class RowList(CursorList[Item | str], LineView, Generic[Item]):
    """Shows rows under headings. A row that is a string is a heading, which the cursor skips."""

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
        return strips

    def _strip(self, row: Item | str, width: int, style: Style, mark: str = " ") -> Strip:
        if isinstance(row, str):
            line = Content.assemble((f" {row} ", "bold $text-primary"), ("─" * width, "$panel"))
        else:
            line = Content(mark) + self._draw(row, width - 2)
        return strip_of(self, line.truncate(width, pad=True), style, width)
