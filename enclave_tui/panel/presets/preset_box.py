"""The box of presets at the top of the tab."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.widget import Widget
from textual.widgets import OptionList, Static

from enclave_tui.base.text import visible
from enclave_tui.panel.shared.preset_switch import HEADINGS, PresetList
from enclave_tui.settings import presets
from enclave_tui.settings.settings import Settings
from enclave_tui.widgets.keys import in_order

_DESCRIBED_FROM = 130


class PresetBox(Widget):
    BINDINGS: ClassVar[list[BindingType]] = [
        in_order("enter", "ask('use')", "use", tooltip="Use this preset"),
        in_order("d", "ask('default')", "make default", tooltip="Make this preset the default"),
        in_order("r", "ask('rename')", "rename", tooltip="Rename this preset"),
        in_order("x,delete", "ask('delete')", "delete", tooltip="Delete this preset"),
    ]
    DEFAULT_CSS = """
    PresetBox { height: auto; padding: 0 1; }
    PresetBox Static { height: 1; color: $text-muted; text-wrap: nowrap; }
    PresetBox.folded Static { display: none; }
    PresetBox.folded PresetList { height: 1; scrollbar-size-vertical: 0; }
    """

    def __init__(self, act: Callable[[str, str], None]) -> None:
        """Make a box that calls `act` with what the user asked for, and the preset's name."""
        super().__init__(classes="box")
        self._act = act
        self.list = PresetList()
        self._shown: tuple[Settings, Settings | None] | None = None

    def compose(self) -> ComposeResult:
        yield from (Static(HEADINGS), self.list)

    @property
    def own_preset(self) -> str:
        """The name under the cursor, if that is one of the user's presets."""
        name = self.list.row.name if self.list.rows else ""
        return "" if name in presets.BUILT_IN else name

    def show(self, settings: Settings, live: Settings | None) -> None:
        self._shown = settings, live
        self.list.described = self.app.size.width >= _DESCRIBED_FROM
        self.list.show(settings, live)
        if not self.list.has_focus:
            self.point_at_chosen()

    def point_at_chosen(self) -> None:
        if self._shown:
            self.list.point_at(self._shown[0].preset.name)

    def on_resize(self) -> None:
        if self._shown and self.list.described != (self.app.size.width >= _DESCRIBED_FROM):
            self.show(*self._shown)
        self.list.scroll_to_highlight()

    def on_option_list_option_highlighted(self) -> None:
        row = self.list.row
        about = "" if self.list.described else row.description
        self.border_subtitle = Content(visible(row.problem) or about)
        self.refresh_bindings()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        # A click only points: a stray one must not change what runs next.
        event.stop()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action != "ask" or not self.list.rows:
            return action != "ask"
        if parameters[0] in ("rename", "delete"):
            return bool(self.own_preset)
        return not self.list.row.problem

    def action_ask(self, what: str) -> None:
        self._act(what, self.list.row.name)
