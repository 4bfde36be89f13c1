"""A scrolling view of styled lines that repaints quickly."""

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region
from textual.scroll_view import ScrollView
from textual.strip import Strip


class LineView(ScrollView, can_focus=True):
    """Draws its lines and its own scroll bar, as Textual's decoration costs more than the lines.

    It is quickest when its border belongs to a container.
    """

    ALLOW_SELECT = False
    DEFAULT_CSS = """
    LineView { overflow-x: hidden; overflow-y: scroll; scrollbar-size-vertical: 0; }
    """

    def draw_lines(self, first: int, last: int, width: int) -> list[Strip]:
        """Draw lines `first` to `last` - 1, as far as there are any, each of this width."""
        raise NotImplementedError

    def _with_bar(self, y: int, count: int) -> list[Strip]:
        (width, height), total, top = self.size, self.virtual_size.height, self.scroll_offset.y
        thumb = range(0)
        if total > height:
            length = max(height * height // total, 1)
            start = round((height - length) * top / (total - height))
            thumb = range(start, start + length)
        plain = self.rich_style
        on, off = Segment("▐", plain + Style(dim=True)), Segment(" ", plain)
        lines = self.draw_lines(top + y, top + y + count, max(width - 1, 0))
        lines += [Strip.blank(max(width - 1, 0), plain)] * (count - len(lines))
        return [
            Strip([*line, on if row in thumb else off], width) for row, line in enumerate(lines, y)
        ]

    def render_line(self, y: int) -> Strip:
        return self._with_bar(y, 1)[0]

    def render_lines(self, crop: Region) -> list[Strip]:
        if any(self.styles.gutter):
            return super().render_lines(crop)
        strips, background = self._with_bar(crop.y, crop.height), self.background_colors[1]
        for each in self.get_line_filters():
            strips = [strip.apply_filter(each, background) for strip in strips]
        return [strip.crop(crop.x, crop.right) for strip in strips]

    def is_on_bar(self, event: events.MouseEvent) -> bool:
        return event.get_content_offset_capture(self).x == self.size.width - 1

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if self.is_on_bar(event):
            self.capture_mouse()
            self.on_mouse_move(event)

    def on_mouse_move(self, event: events.MouseEvent) -> None:
        if self.app.mouse_captured is self:
            share = event.get_content_offset_capture(self).y / max(self.size.height - 1, 1)
            self.scroll_to(y=round(share * self.max_scroll_y), animate=False, immediate=True)

    def on_mouse_up(self) -> None:
        self.release_mouse()
