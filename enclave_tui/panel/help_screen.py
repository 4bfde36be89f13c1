"""Shows the current tab's help, and the keys that work everywhere."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Markdown

from enclave_tui.panel import app_keys
from enclave_tui.widgets.dialogs import Modal, close_hint
from enclave_tui.widgets.keys import panel_key_name


class HelpScreen(Modal[None]):
    CLOSES_ON_OUTSIDE_CLICK = True
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark,f1", "dismiss")]
    DEFAULT_CSS = """
    HelpScreen {
        & > VerticalScroll {
            width: 84; max-width: 100%; height: auto; max-height: 100%;
            background: $surface; scrollbar-size-vertical: 1;
            border: round $primary; border-title-style: bold;
        }
        MarkdownHeader { margin: 1 0; }
        MarkdownTableContent { keyline: none; grid-gutter: 0 1; }
    }
    """

    def __init__(self, tab_help: str) -> None:
        super().__init__()
        self._text = tab_help + app_keys.HELP

    def compose(self) -> ComposeResult:
        with VerticalScroll() as box:
            box.border_title = "Help"
            box.border_subtitle = Content("↑↓ scroll · ") + close_hint("esc close")
            yield Markdown(self._text.replace("ctrl+]", panel_key_name(self)), open_links=False)
