"""Edits a profile, with line numbers, highlighting, and marks for findings and verdicts."""

import re
from collections.abc import Iterable, Iterator
from typing import Self

from pygments.token import Punctuation, _TokenType
from rich.segment import Segment
from rich.style import Style
from rich.text import Span, Text
from textual import events
from textual.cache import LRUCache
from textual.color import Color
from textual.geometry import Region
from textual.strip import Strip
from textual.widgets.text_area import Location

from enclave_tui.sbpl import lexer
from enclave_tui.sbpl.model import Finding
from enclave_tui.widgets.code_area import CodeArea
from enclave_tui.widgets.profile_tokens import Language, openers, tokens
from enclave_tui.widgets.textual_internals import (
    TextChangeHook,
    clear_line_cache,
    line_at_row,
    matching_bracket_line,
)

MARKS = {"error": "✗", "warning": "!"}
_COLOURS = {
    "error": lexer.DENY,
    "warning": lexer.PARAMETER,
    "allow": lexer.ALLOW,
    "deny": lexer.DENY,
}
# A longer line is neither wrapped nor highlighted: TextArea redoes both for each of its rows.
_LONG_LINE = 2000
_BRACKET_SEARCH_LINES = 200
_WORD = re.compile(r"\(?[^\s()]+|.")
_UNDERLINE = Style(underline=True)


class ProfileEditor(TextChangeHook, CodeArea):
    DEFAULT_CSS = """
    ProfileEditor {
        & .text-area--gutter { color: $foreground 35%; }
        &.-read-only .text-area--cursor { background: $foreground 35%; color: $foreground; }
    }
    """

    def __init__(self) -> None:
        self._openers: dict[int, str] | None = None
        self.dialect: Language = "seatbelt"
        # By line index: the worst finding's severity, and the columns of all.
        self._marks: dict[int, tuple[str, tuple[int, ...]]] = {}
        self._strips: LRUCache[object, Strip] = LRUCache(512)
        self._painted: dict[int, Strip] = {}
        self._comparing = False
        # Where `go_to` last went, and the width that the lines were last wrapped for.
        self._gone_to, self._wrapped_for = (-1, 0), 0
        self.lit: frozenset[int] = frozenset()
        self._verdict = ""
        super().__init__()
        # TextArea's own mark of the cursor's line would take its colours away.
        self.read_only, self.cursor_blink, self.highlight_cursor_line = True, False, False

    def show(self, text: str, dialect: Language = "seatbelt") -> None:
        self.dialect = dialect
        self.soft_wrap = max(map(len, text.split("\n"))) <= _LONG_LINE
        self.load_code(text)

    def mark(self, findings: Iterable[Finding]) -> None:
        marks: dict[int, tuple[str, tuple[int, ...]]] = {}
        for line, column, severity, _, _ in findings:
            worst, columns = marks.get(line - 1, (severity, ()))
            marks[line - 1] = (min(worst, severity), (*columns[:20], column - 1))
        before, self._marks = self._marks, marks
        if marks != before:
            clear_line_cache(self)
            self.refresh()

    def light(self, lines: Iterable[int], verdict: str) -> None:
        """Highlight the lines, counted from 1, that decide a verdict."""
        before = self.lit, self._verdict
        self.lit, self._verdict = frozenset(lines), verdict
        if (self.lit, verdict) != before:
            self.refresh()

    def go_to(self, line: int, column: int = 1) -> None:
        self.move_cursor(self.clamp_visitable((line - 1, column - 1)))
        self._gone_to = self.cursor_location
        self._bring_cursor_in_sight()

    def _bring_cursor_in_sight(self) -> None:
        y = self.wrapped_document.location_to_offset(self.cursor_location).y
        if not 1 <= y - self.scroll_y < self.size.height - 2:
            self.scroll_to(y=y - self.size.height // 2, animate=False, immediate=True)

    def refresh(
        self, *regions: Region, repaint: bool = True, layout: bool = False, recompose: bool = False
    ) -> Self:
        """Repaint only the rows that changed. TextArea would repaint all after each key."""
        if regions or layout or recompose or not (repaint and self._painted):
            return super().refresh(*regions, repaint=repaint, layout=layout, recompose=recompose)
        if not self._comparing:
            self._comparing = True
            self.call_next(self._repaint_changes)
        return self

    def _repaint_changes(self) -> None:
        self._comparing, (width, height) = False, self.size
        rows = [y for y in range(height) if self._strip(y) != self._painted.get(y)]
        if rows:
            super().refresh(*(Region(0, y, width, 1) for y in rows))

    def text_changed(self) -> None:
        self._openers = None

    def _opener(self, index: int) -> str:
        if self._openers is None:
            self._openers = dict(openers(self.text)) if self.dialect == "seatbelt" else {}
        return self._openers.get(index, "")

    def _tokens(self, index: int) -> list[tuple[int, _TokenType | None, str]]:
        line = self.document.get_line(index)[:_LONG_LINE]
        return tokens(line, self._opener(index), self.dialect)

    def get_line(self, line_index: int) -> Text:
        plain, styles = self.showable_line(line_index), self.kind_styles
        spans = [
            Span(max(place, 0), place + len(word), styles[kind])
            for place, kind, word in self._tokens(line_index)
            if kind
        ]
        for column in self._marks.get(line_index, ("", ()))[1]:
            if word := _WORD.match(plain, column):
                spans.append(Span(*word.span(), _UNDERLINE))
        return Text(plain, end="", no_wrap=True, spans=spans)

    def render_line(self, y: int) -> Strip:
        strip = self._painted[y] = self._strip(y)
        return strip

    def _strip(self, y: int) -> Strip:
        index, part = line_at_row(self, y)
        first, last = sorted(self.selection)
        if index < 0 or index == matching_bracket_line(self) or first[0] <= index <= last[0]:
            return self._drawn(y, index, part)
        marks, lit = self._marks.get(index), index + 1 in self.lit and self._verdict
        text = self.document.get_line(index), self._opener(index), self.dialect, self.soft_wrap
        layout = self.gutter_width, self.scroll_x, self.show_vertical_scrollbar
        key = index, part, text, marks, lit, layout
        if (strip := self._strips.get(key)) is None:
            strip = self._strips[key] = self._drawn(y, index, part)
        return strip

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._forget_rows()

    def on_resize(self) -> None:
        self._forget_rows()
        width, self._wrapped_for = self._wrapped_for, self.size.width
        if self._gone_to == self.cursor_location and width != self.size.width:
            # Lines wrap elsewhere now, which may have pushed that one out of sight.
            self.call_after_refresh(self._bring_cursor_in_sight)

    def on_hide(self) -> None:
        # A text that is loaded while it is hidden is wrapped for no width at all.
        self._wrapped_for = 0

    def _forget_rows(self) -> None:
        self._strips.clear()
        self._painted.clear()
        self.refresh()

    def _drawn(self, y: int, index: int, part: int) -> Strip:
        strip = super().render_line(y)
        is_lit, severity = index + 1 in self.lit, self._marks.get(index, ("",))[0]
        has_cursor = self.has_focus and index == self.cursor_location[0]
        if not (is_lit or severity or has_cursor):
            return strip
        style, mark = Style(color=self.rich_style.color), " "
        if is_lit or severity:
            kind = _COLOURS.get(self._verdict if is_lit else severity, lexer.PARAMETER)
            style, mark = self.kind_styles[kind], "▶" if is_lit else MARKS[severity]
        if not part:
            edge = self.gutter_width - 2
            number, _, rest = strip.divide([edge, edge + 1, strip.cell_length])
            strip = Strip([Segment(number.text + mark, self.rich_style + style), *rest])
        if is_lit and style.color:
            return self._tinted(strip, Color.from_rich_color(style.color), 0.2, bold=True)
        return self._tinted(strip, self.colors[3], 0.06) if has_cursor else strip

    def _tinted(self, strip: Strip, colour: Color, share: float, bold: bool | None = None) -> Strip:
        """Tint a row's background, except under the cursor and the selection."""
        plain = self.rich_style
        tint = Style(bgcolor=self.background_colors[1].blend(colour, share).rich_color, bold=bold)
        styles = ((part.text, part.style or plain) for part in strip)
        return Strip(Segment(t, s + tint if s.bgcolor == plain.bgcolor else s) for t, s in styles)

    def find_matching_bracket(self, bracket: str, search_from: Location) -> Location | None:
        """Find the matching bracket nearby. Unlike TextArea, skip strings and comments."""
        if bracket not in ("(", ")") or self.dialect != "seatbelt":
            return None
        depth = 0
        for location, word in self._brackets(search_from, 1 if bracket == "(" else -1):
            if not depth and location != search_from:
                break
            depth += 1 if word == bracket else -1
            if not depth:
                return location
        return None

    def _brackets(self, start: Location, step: int) -> Iterator[tuple[Location, str]]:
        for index in range(start[0], start[0] + step * _BRACKET_SEARCH_LINES, step):
            if not 0 <= index < self.document.line_count:
                return
            for place, kind, word in self._tokens(index)[::step]:
                ahead = index != start[0] or (place - start[1]) * step >= 0
                if ahead and kind is Punctuation and word in "()":
                    yield (index, place), word

    def on_key(self, event: events.Key) -> None:  # type: ignore[override]
        if event.key == "enter" and not self.read_only:
            event.stop().prevent_default()
            start, end = sorted(self.selection)
            self.replace(
                "\n" + self._indent_after(start), start, end, maintain_selection_offset=False
            )

    def _indent_after(self, location: Location) -> str:
        index, column = location
        line = self.document.get_line(index)[:column]
        words = [
            w for place, kind, w in self._tokens(index) if kind is Punctuation and place < column
        ]
        indent, opened = line[: len(line) - len(line.lstrip())], words.count("(") - words.count(")")
        return indent + "  " if opened > 0 else indent[: max(len(indent) + 2 * opened, 0)]
