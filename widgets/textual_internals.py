"""Every use of Textual's private members and modules. Check these when Textual is upgraded."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

from textual import events
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.binding import Binding
from textual.content import Content
from textual.dom import DOMNode
from textual.drivers import linux_driver
from textual.style import Style
from textual.widget import Widget
from textual.widgets import OptionList

if TYPE_CHECKING:
    from textual.widgets import TextArea


class AppWithShutdownHook(App[None]):
    def before_shutdown(self) -> None:
        """Runs while the widgets exist and the driver still writes. Unmount is too late."""

    async def _shutdown(self) -> None:
        self.before_shutdown()
        await super()._shutdown()


class ChoiceList(OptionList):
    """An OptionList that can be paged while it has no room, where Textual's raises KeyError."""

    def _move_page(self, direction: Literal[-1, 1]) -> None:
        if self.scrollable_content_region:
            super()._move_page(direction)


class InputParser(XTermParser):
    """The base of a parser that takes the place of Textual's own."""

    @classmethod
    def install(cls) -> None:
        """Make apps that start from now on use this parser."""
        vars(linux_driver)["XTermParser"] = cls

    def key_events(self, sequence: str, *, alt: bool = False) -> list[events.Key]:
        return list(self._sequence_to_key_events(sequence, alt=alt))


class TextChangeHook:
    """A mixin for a TextArea, whose Changed message arrives only after the next paint."""

    def text_changed(self) -> None:
        """Runs straight after every change of the text."""

    def _build_highlight_map(self) -> None:
        super()._build_highlight_map()  # type: ignore[misc]
        self.text_changed()


def write_to_terminal(app: App[Any], text: str) -> None:
    if app._driver:
        app._driver.write(text)


@contextmanager
def output_diverted(app: App[Any], write: Callable[[str], None]) -> Iterator[None]:
    """Send what the app would write to its terminal to `write` instead."""
    vars(app._driver)["write"] = write
    try:
        yield
    finally:
        del vars(app._driver)["write"]


def is_enabled(node: DOMNode, action: str) -> bool:
    return bool(node.app._check_action_state(action, node))


def bindings_for(node: DOMNode, key: str) -> Sequence[Binding]:
    return node._bindings.key_to_bindings.get(key, ())


def set_titles(
    widget: Widget, *, title: Content | None = None, subtitle: Content | None = None
) -> None:
    """Set the border's titles if they have changed, as setting one repaints the whole widget."""
    if title is not None and not title.is_same(widget._border_title or Content()):
        widget.border_title = title
    if subtitle is not None and not subtitle.is_same(widget._border_subtitle or Content()):
        widget.border_subtitle = subtitle


def paint_now(widget: Widget) -> None:
    """Paint the widget without waiting for the screen's next frame."""
    widget._check_refresh()
    widget.screen.call_later(widget.screen._on_timer_update)


def style_parser(widget: Widget) -> Callable[[str | Style], Style]:
    """Return the widget's cached parser of styles, which resolves the theme's variables."""
    return widget._get_style


def line_at_row(area: "TextArea", y: int) -> tuple[int, int]:
    """Return the line that a row of the screen shows, and which of that line's rows it is."""
    # The public ways to ask walk the whole document.
    rows, y = area.wrapped_document._offset_to_line_info, y + area.scroll_offset.y
    return rows[y] if y < len(rows) else (-1, 0)


def matching_bracket_line(area: "TextArea") -> int | None:
    return area._matching_bracket_location[0] if area._matching_bracket_location else None


def clear_line_cache(area: "TextArea") -> None:
    area._line_cache.clear()
