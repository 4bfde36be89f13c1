"""Chooses the preset for the panel's next run."""

from typing import Any

from textual.app import App, ComposeResult
from textual.content import Content
from textual.widgets import OptionList, Static

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import visible
from enclave_tui.panel.shared.preset_list import HEADINGS, PresetList, preset_row
from enclave_tui.panel.shared.session import Session
from enclave_tui.settings.scopes import load_settings
from enclave_tui.widgets.dialogs import Dialog, Option, confirm_danger
from enclave_tui.widgets.keys import Hints, key_hints

_DANGER = (
    "There will be no sandbox. The command, and all that it starts, can read your keys and "
    "passwords, change or delete any file of yours, and reach any address."
)


class PresetDialog(Dialog):
    AUTO_FOCUS = "PresetList"
    DEFAULT_CSS = """
    PresetDialog #box { width: 80; }
    PresetDialog .quiet { color: $text-muted; }
    PresetDialog #about { height: auto; min-height: 2; margin: 1 0; }
    """

    def __init__(self, session: Session) -> None:
        super().__init__("Preset for the next run", "")
        self._session = session
        self._list = PresetList()
        self._about = Static(id="about", markup=False)

    def compose_controls(self) -> ComposeResult:
        yield from (Static(HEADINGS, classes="quiet"), self._list, self._about)
        keys = [("enter", "use", "screen.use"), ("esc", "cancel", "screen.dismiss")]
        yield Hints(key_hints(keys, "   "))

    def on_mount(self) -> None:
        self._list.show(self._session.settings, self._session.live_settings)

    def on_option_list_option_highlighted(self) -> None:
        row = self._list.row
        about = Content(row.description)
        if row.problem:
            about = Content.styled(f"No run starts with it: {row.problem}", "$text-warning")
        elif row.lacks_judge:
            about += Content.styled(
                "\nNo judge is set up yet, so you would be asked.", "$text-warning"
            )
        self._about.update(about)

    def action_use(self) -> None:
        self._list.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        row = self._list.rows[event.option_index]
        if not row.problem:
            self.dismiss(row.name)


async def confirm_host(app: App[Any]) -> bool:
    option = Option("y", "run without a sandbox")
    return await confirm_danger(app, "Danger: this runs on the host", _DANGER, option)


async def switch_preset(app: App[Any], session: Session) -> None:
    if name := await app.push_screen_wait(PresetDialog(session)):
        await use_preset(app, session, name)


async def use_preset(app: App[Any], session: Session, name: str) -> None:
    """For as long as the panel is open; no file changes."""
    row = preset_row(name)
    if row.problem or not row.settings:
        app.notify(row.problem, title="No run starts with it", severity="warning", markup=False)
        return
    try:
        # A preset of the user's may leave the sandbox on while --set turns it off.
        result = load_settings(session.selection._replace(preset=name, ignore_untrusted=True))
    except EnclaveError:
        result = row.settings
    if not result["sandbox.enabled"] and not await confirm_host(app):
        return
    session.select(session.selection._replace(preset=name))
    if live := session.live_settings:
        message = f"The next run uses {name}. The running command keeps {live.label}."
        app.notify(visible(message), markup=False)
