"""Turns the emulator's rows into Textual strips, in the colours of the theme."""

from functools import lru_cache

from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip
from textual.widget import Widget

from enclave_tui.terminal.cells import CellStyle, Colour, Colours, Cursor, Rgb, ScreenRow


def _palette(hex_colours: str) -> tuple[Rgb, ...]:
    values = bytes.fromhex(hex_colours)
    return tuple(zip(values[::3], values[1::3], values[2::3], strict=True))


# Textual's own dark palette has the same red and magenta, and a purple for blue.
_DARK = _palette(
    "24262b e5646e 8cc874 e3bd6a 62a4f0 c586dd 56bcc6 c9ccd3"
    "737985 ff8790 a9e292 f7d88c 8bbfff dda6f0 7fdbe3 ffffff"
)
_LIGHT = _palette(
    "1c1e22 b82735 2a7326 85600a 1c5bbd 8b36a8 0d707c b4b8bf"
    "62676f d43d4a 348a2f 9c7410 3274d9 a44fc2 178794 ffffff"
)


def theme_colours(widget: Widget) -> Colours:
    style = widget.rich_style
    theme, dark = widget.app.ansi_theme, widget.app.current_theme.dark
    return Colours(
        (style.color or Color.default()).get_truecolor(theme),
        (style.bgcolor or Color.default()).get_truecolor(theme, foreground=False),
        _DARK if dark else _LIGHT,
        dark,
    )


def _restyle(strip: Strip, start: int, end: int, style: Style, text: str = "") -> Strip:
    """Lay `style` over some columns; `reverse` toggles, so that it shows on reversed text too."""
    segments = []
    for segment in strip.crop(start, end):
        before = segment.style or Style()
        after = before + style
        if style.reverse and before.reverse:
            after += Style(reverse=False)
        segments.append(Segment(text or segment.text, after))
    return Strip.join([strip.crop(0, start), Strip(segments), strip.crop(end)])


class Painter:
    """Holds one theme's styles: make a new one when the widget's style changes."""

    def __init__(self, widget: Widget) -> None:
        self.base = widget.rich_style
        self.colours = theme_colours(widget)
        # The ansi themes leave the 16 colours to the user's terminal.
        self._ansi = () if widget.app.native_ansi_color else self.colours.ansi
        self._grey = widget.app.no_color
        self._style = lru_cache(maxsize=4096)(self._make_style)

    def row(self, row: ScreenRow) -> Strip:
        style = self._style
        strip = Strip([Segment(text, style(look)) for text, look in row.runs])
        if row.selected:
            strip = _restyle(strip, row.selected.start, row.selected.stop, Style(reverse=True))
        return strip

    def with_cursor(self, strip: Strip, cursor: Cursor, focused: bool) -> Strip:
        start, end = cursor.x, cursor.x + cursor.width
        is_blank = strip.crop(start, end).text == " "
        if not focused:
            if is_blank:
                return _restyle(strip, start, end, Style(dim=True), "▯")
            return _restyle(strip, start, end, Style(dim=True, underline=True))
        if cursor.shape == "block":
            return _restyle(strip, start, end, Style(reverse=True))
        # A bar can't share a cell with a character.
        if cursor.shape == "bar" and is_blank:
            return _restyle(strip, start, end, Style(), "▏")
        return _restyle(strip, start, end, Style(underline=True, bold=True))

    def with_label(self, strip: Strip, label: str, width: int) -> Strip:
        """Put a label over the right end of a row."""
        start = max(0, width - len(label))
        badge = Strip([Segment(label, self.base + Style(reverse=True))])
        return Strip.join([strip.adjust_cell_length(start, self.base), badge])

    def _colour(self, colour: Colour) -> Color | None:
        if colour is None:
            return None
        if not isinstance(colour, int):
            return Color.from_rgb(*colour)
        if colour < len(self._ansi):
            return Color.from_rgb(*self._ansi[colour])
        return Color.from_ansi(colour)

    def _make_style(self, look: CellStyle) -> Style:
        colour, background = self._colour(look.foreground), self._colour(look.background)
        if self._grey and background:
            # Two colours, such as blue on green, can come out as one grey.
            red, green, blue = background.get_truecolor()
            colour = Color.from_rgb(*[0 if 2 * red + 7 * green + blue > 1280 else 255] * 3)
        return Style(
            color=colour or self.base.color,
            bgcolor=background or self.base.bgcolor,
            bold=look.bold or None,
            dim=look.faint or None,
            italic=look.italic or None,
            underline=look.underline or None,
            reverse=look.inverse or None,
            conceal=look.invisible or None,
            strike=look.strikethrough or None,
            overline=look.overline or None,
        )
