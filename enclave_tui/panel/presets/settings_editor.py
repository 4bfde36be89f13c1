"""The box that edits one scope of a draft, as a form or as TOML."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget

from enclave_tui.base.text import short_path
from enclave_tui.panel.presets.settings_form import SettingsForm
from enclave_tui.settings.edit.draft import Draft
from enclave_tui.settings.edit.draft_file import DraftFile
from enclave_tui.settings.settings import Settings
from enclave_tui.widgets.bars import Bar
from enclave_tui.widgets.fitting import shortened
from enclave_tui.widgets.keys import clickable, key_hints
from enclave_tui.widgets.textual_internals import set_titles

if TYPE_CHECKING:
    from enclave_tui.widgets.code_area import TomlArea

_EMPTY = 'This scope sets nothing yet. For example:\n\n[network]\nallowed_domains = ["example.com"]'


class ScopeBar(Bar):
    """Shows the scopes, from the weakest to the strongest."""

    line = Content()

    def show(self, draft: Draft) -> None:
        labels = []
        for scope, file in draft.files.items():
            label = f" {scope}{'!' if file.error else '*' if file.unsaved else ''} "
            style = "bold reverse $text-accent" if scope == draft.scope else "$text-muted"
            action = f"edit_scope({scope!r})"
            labels.append(clickable(Content.styled(label, style), f"app.in_tab({action!r})"))
        self.line = Content.styled("<", "$foreground 40%").join(labels)
        self.refresh()

    def render(self) -> Content:
        return self.line


class SettingsEditor(Widget):
    DEFAULT_CSS = "SettingsEditor { height: 1fr; }"

    def __init__(self, form: SettingsForm) -> None:
        super().__init__(classes="box")
        self.form = form
        self.toml: TomlArea | None = None
        # The file in the TOML view, and the view's text when the two last agreed.
        self._loaded: tuple[DraftFile, str] | None = None
        self.scopes = ScopeBar()
        self.auto_links = False

    def compose(self) -> ComposeResult:
        yield from (self.scopes, self.form)

    @property
    def shows_toml(self) -> bool:
        return not self.form.display

    def show(self, draft: Draft, settings: Settings) -> None:
        self.scopes.show(draft)
        other = ("f", "form", "app.in_tab('show_form')")
        if not self.shows_toml:
            other = ("t", "TOML", "app.in_tab('show_toml')")
        hints = key_hints([("s", "scope", "app.in_tab('next_scope')"), other], " · ")
        path = shortened(short_path(draft.file.path), max(self.size.width - 6, 40), head=0)
        title = Content("Settings · ") + hints.stylize_before("not bold")
        set_titles(self, title=title, subtitle=Content(path))
        if not self.shows_toml:
            self.form.show(draft, settings)

    def load(self, draft: Draft) -> None:
        """Put the edited file into the TOML view, after a change that came from elsewhere."""
        if self.toml:
            self.take_typing()
            self.toml.load_code(draft.file.text)
            self.toml.read_only = draft.file.unreadable is not None
            self._loaded = draft.file, self.toml.code

    def take_typing(self) -> bool:
        """Hand what was typed since the last call to the file that it was typed in."""
        if not (self.toml and self._loaded) or (text := self.toml.code) == self._loaded[1]:
            return False
        file = self._loaded[0]
        file.type(text)
        self._loaded = file, text
        return True

    async def use_toml(self, wanted: bool) -> None:
        if wanted and not self.toml:
            from enclave_tui.widgets.code_area import TomlArea

            self.toml = TomlArea()
            self.toml.placeholder = Content(_EMPTY)
            await self.mount(self.toml)
        self.form.display = not wanted
        # Beside the TOML, it is where Escape leaves the focus.
        self.scopes.can_focus = wanted
        if self.toml:
            self.toml.display = wanted
        self.screen.set_focus(self.toml if wanted else self.form.list)
