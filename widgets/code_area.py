"""Edits text that may come from an untrusted workspace."""

import re

from pygments.token import Comment, Keyword, Number, String, _TokenType
from rich.style import Style
from rich.text import Text
from textual import events
from textual.widgets import TextArea

from enclave_tui.base.text import visible
from enclave_tui.widgets.profile_tokens import token_styles
from enclave_tui.widgets.textual_internals import bindings_for

# TextArea takes each of these for a line break, which would turn the rest of a comment into
# code. While the text is here, Unicode's noncharacters stand in for them.
_FALSE_BREAKS = "\r\x0b\x0c\x1c\x1d\x1e\x85\u2028\u2029"
_FIRST_STAND_IN = 0xFDD0
_TOKENS = re.compile(
    r"""(#.*)|(^\s*\[[\w.]+\])|("(?:[^"\\]|\\.)*"?|'[^']*'?)|\b(true|false|\d+)\b"""
)
_KINDS = (Comment, Keyword, String, Number)


class CodeArea(TextArea):
    DEFAULT_CSS = """
    CodeArea, CodeArea:focus {
        height: 1fr; padding: 0; border: none; background: $background; scrollbar-size: 1 1;
    }
    """

    def __init__(self) -> None:
        self._colours: dict[_TokenType, Style] = {}
        self._restore: dict[int, int] = {}
        super().__init__(show_line_numbers=True, compact=True)

    @property
    def code(self) -> str:
        """The text as it would be saved, with plain line feeds."""
        return self.text.translate(self._restore) if self._restore else self.text

    def load_code(self, text: str) -> None:
        text = text.replace("\r\n", "\n")
        if text == self.code:
            return
        breaks = [ord(character) for character in _FALSE_BREAKS if character in text]
        self._restore = dict(enumerate(breaks, _FIRST_STAND_IN))
        cursor = self.cursor_location
        with self.prevent(TextArea.Changed):
            self.load_text(text.translate({real: fake for fake, real in self._restore.items()}))
        self.move_cursor(cursor)

    async def on_key(self, event: events.Key) -> None:
        # As bindings, Backspace and the arrows would act only after the letters typed behind them.
        for binding in bindings_for(self, event.key):
            if await self.app.run_action(binding.action, self):
                event.stop().prevent_default()
                return

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._colours = {}

    @property
    def kind_styles(self) -> dict[_TokenType, Style]:
        self._colours = self._colours or token_styles(self)
        return self._colours

    def showable_line(self, line_index: int) -> str:
        """Replace each unprintable character with one mark, so that the cursor stays in place."""
        plain = self.document.get_line(line_index)
        if visible(plain) == plain:
            return plain
        return "".join(c if c == "\t" or visible(c) == c else "�" for c in plain)


class TomlArea(CodeArea):
    """Edits TOML, highlighted line by line."""

    def get_line(self, line_index: int) -> Text:
        plain = self.showable_line(line_index)
        line = Text(plain, end="", no_wrap=True)
        for match in _TOKENS.finditer(plain):
            line.stylize(self.kind_styles[_KINDS[(match.lastindex or 1) - 1]], *match.span())
        return line
