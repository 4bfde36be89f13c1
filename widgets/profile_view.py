"""Shows a profile, wrapped and read-only. Only the lines in sight are highlighted."""

from pygments.token import Keyword, _TokenType
from rich.segment import Segment
from rich.style import Style
from textual.cache import LRUCache
from textual.geometry import Size
from textual.strip import Strip

from enclave_tui.base.text import visible_lines
from enclave_tui.sbpl import lexer
from enclave_tui.widgets.line_view import LineView
from enclave_tui.widgets.profile_tokens import (
    HANGING,
    Language,
    openers,
    pieces,
    token_styles,
    tokens,
)


class ProfileView(LineView):
    def __init__(self) -> None:
        super().__init__()
        self.text = ""
        self.language: Language = "seatbelt"
        self._compared_to = ""
        self._lines: list[str] = []
        self._first_of_code = 0
        # For a line that starts inside a string or a comment: what opened it.
        self._openers: dict[int, str] = {}
        self._marked: set[str] = set()
        # A line's number, and the part of it that a row shows.
        self._rows: list[tuple[int, int, int]] = []
        self._wrapped_at = 0
        self._colours: dict[_TokenType | None, Style] = {}
        self._strips: LRUCache[object, Strip] = LRUCache(512)

    def show(
        self, text: str, language: Language, *, compared_to: str = "", preface: str = ""
    ) -> None:
        """Show the text, mark the lines that `compared_to` lacks, and scroll to the change.

        The `preface` is prose: headings, and under them lines that start with a space or a mark.
        """
        code, text = text, f"{preface}\n{text}" if preface else text
        if (text, language, compared_to) == (self.text, self.language, self._compared_to):
            return
        switched = bool(self.text) and language != self.language
        before = [] if switched else self._lines
        self.text, self.language, self._compared_to = text, language, compared_to
        self._lines = _showable(text).split("\n")
        first = self._first_of_code = preface.count("\n") + 1 if preface else 0
        opened = openers(_showable(code)) if language == "seatbelt" else ()
        self._openers = {first + number: opener for number, opener in opened}
        self._marked = set()
        self._wrap()
        if switched:
            # Only the code differs, so it must be in sight.
            start = sum(number < first - 1 for number, _, _ in self._rows)
            top = start if start > self.size.height // 2 else 0
            self.scroll_to(y=top, animate=False, immediate=True)
        if compared_to:
            self._marked = set(self._lines) - {"", *_showable(compared_to).split("\n")}
            self._reveal_change(self._lines if switched else before)

    def _reveal_change(self, before: list[str]) -> None:
        fresh = self._marked.difference(before)
        marked = (number for number, line in enumerate(self._lines) if line in fresh)
        pairs = enumerate(zip(before, self._lines, strict=False))
        first = next(marked, next((number for number, (a, b) in pairs if a != b), None))
        row = next((y for y, (number, _, _) in enumerate(self._rows) if number == first), None)
        if row is not None and not 0 <= row - self.scroll_y < self.size.height - 2:
            self.scroll_to(y=row - self.size.height // 2, animate=False, immediate=True)

    def on_resize(self) -> None:
        if self._width != self._wrapped_at:
            self._wrap()

    @property
    def _width(self) -> int:
        # Less the mark and the scroll bar.
        return max(self.size.width - 2, 20) if self.size.width else 80

    def _wrap(self) -> None:
        width = self._wrapped_at = self._width
        self._rows = [
            (number, start, end)
            for number, line in enumerate(self._lines)
            for start, end in pieces(line, width)
        ]
        self.virtual_size = Size(width, len(self._rows))
        self.refresh()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._colours = {}

    def draw_lines(self, first: int, last: int, width: int) -> list[Strip]:
        if not self._colours:
            base = self.rich_style
            self._colours = {None: base}
            self._colours |= {kind: base + style for kind, style in token_styles(self).items()}
            self._strips.clear()
        return [self._strip(*row, width) for row in self._rows[first:last]]

    def _strip(self, number: int, start: int, end: int, width: int) -> Strip:
        line, opener = self._lines[number], self._openers.get(number, "")
        mark = "+" if line in self._marked else " "
        is_prose = number < self._first_of_code
        key = (line, opener, self.language, is_prose, mark, start, end, width)
        if (strip := self._strips.get(key)) is None:
            words = _prose(line) if is_prose else tokens(line, opener, self.language)
            segments = [Segment(mark + HANGING if start else mark, self._colours[lexer.ALLOW])]
            segments += (
                Segment(word[max(start - place, 0) : end - place], self._colours[kind])
                for place, kind, word in words
                if place < end and place + len(word) > start
            )
            strip = Strip(segments).adjust_cell_length(width, self._colours[None])
            self._strips[key] = strip
        return strip


def _prose(line: str) -> list[tuple[int, _TokenType | None, str]]:
    kinds = {" ": None, "!": lexer.PARAMETER, "✗": lexer.DENY}
    return [(0, kinds.get(line[:1], Keyword), line)]


def _showable(text: str) -> str:
    return visible_lines(text.replace("\r\n", "\n").replace("\t", "  ").rstrip("\n"))
