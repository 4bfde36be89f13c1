"""Lists the presets with what each means, and chooses one for the panel's next run."""

from typing import Any, ClassVar, NamedTuple
from weakref import WeakSet

from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.widgets import OptionList, Static

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import visible
from enclave_tui.panel.shared.policy_words import judge_problem
from enclave_tui.panel.shared.session import Session
from enclave_tui.settings import presets
from enclave_tui.settings.scopes import load_settings
from enclave_tui.settings.settings import Layer, Settings
from enclave_tui.widgets.dialogs import Dialog, Option, confirm_danger
from enclave_tui.widgets.keys import Hints, in_order, key_hints
from enclave_tui.widgets.textual_internals import ChoiceList

_COMMANDS = {"off": "not reviewed", "auto": "a model judges", "on": "you approve"}
_HOME = {"readable": "secrets hidden", "hidden": "hidden"}
_WIDTHS = (14, 9, 16, 16)
_DANGER = (
    "There will be no sandbox. The command, and all that it starts, can read your keys and "
    "passwords, change or delete any file of yours, and reach any address."
)
_NO_OFFER = "You will be asked instead. To set one up, press J in the Presets tab."
# The panels that have made the offer, which each launch would otherwise repeat.
OFFERED_A_JUDGE: WeakSet[App[Any]] = WeakSet()


class PresetRow(NamedTuple):
    name: str
    # None when its file doesn't load.
    settings: Settings | None
    # Why it can't be used, if it can't.
    problem: str
    lacks_judge: bool = False

    @property
    def description(self) -> str:
        return visible(self.settings.preset.description) if self.settings else ""


def preset_row(name: str) -> PresetRow:
    try:
        settings = Settings("/", [Layer("flags", "", {"preset": name})])
    except EnclaveError as error:
        return PresetRow(name, None, visible(str(error)))
    return PresetRow(name, settings, next((e.problem for e in settings.unenforced()), ""))


def _with_judge(row: PresetRow, chosen: Settings) -> PresetRow:
    """Note if the preset lacks a judge, which is mostly set up in the user's own files."""
    if not (row.settings and row.settings["guard.mode"] == "auto"):
        return row
    together = Settings(chosen.workspace, [*chosen.layers, *row.settings.layers])
    return row._replace(lacks_judge=bool(judge_problem(together)))


def _columns(*cells: Content) -> Content:
    fitted = (
        cell.truncate(width - 1, ellipsis=True, pad=True) + " "
        for cell, width in zip(cells, _WIDTHS, strict=False)
    )
    return Content.assemble(*fitted, *cells[len(_WIDTHS) :])


HEADINGS = _columns(*map(Content, ("  Preset", "Runs on", "Its commands", "Home folder")))


class PresetList(ChoiceList):
    BINDINGS: ClassVar[list[BindingType]] = [
        in_order("down,j", "cursor_down"),
        in_order("up,k", "cursor_up"),
        in_order("home", "first"),
        in_order("end", "last"),
    ]
    DEFAULT_CSS = """
    PresetList, PresetList:focus {
        height: auto; max-height: 10; padding: 0; border: none; scrollbar-size-vertical: 1;
        background: transparent; background-tint: transparent;
        text-wrap: nowrap; text-overflow: ellipsis;
    }
    """

    def __init__(self) -> None:
        super().__init__(compact=True)
        self.rows: list[PresetRow] = []
        # Whether there is room for each preset's own description.
        self.described = False

    @property
    def row(self) -> PresetRow:
        return self.rows[self.highlighted or 0]

    def show(self, settings: Settings, live: Settings | None) -> None:
        """List the presets. `settings` are the next run's, and `live` the running one's."""
        cursor = self.row.name if self.rows else settings.preset.name
        names = presets.preset_names()
        self.rows = [_with_judge(preset_row(name), settings) for name in names]
        self.set_options(self._line(row, settings, live) for row in self.rows)
        self.point_at(cursor if cursor in names else settings.preset.name)

    def point_at(self, name: str) -> None:
        self.highlighted = next((i for i, row in enumerate(self.rows) if row.name == name), 0)

    def _line(self, row: PresetRow, chosen: Settings, live: Settings | None) -> Content:
        is_chosen = row.name == chosen.preset.name
        name = Content.styled(f"{'●' if is_chosen else ' '} {visible(row.name)}", "bold")
        if not (values := row.settings):
            return _columns(name) + Content.styled("its file is broken", "$text-error")
        notes = ["running"] if live and live.preset.name == row.name else []
        if is_chosen and chosen.label != row.name:
            notes.append(f"now {visible(chosen.label)}")
        if row.problem:
            notes.append("can't start")
        if row.lacks_judge and not notes:
            notes.append("no judge yet")
        sandboxed = values["sandbox.enabled"]
        return _columns(
            name,
            Content("sandbox") if sandboxed else Content.styled("HOST", "bold $text-error"),
            Content(_COMMANDS[values["guard.mode"]]),
            Content(_HOME[values["filesystem.home"]] if sandboxed else "as it is"),
            Content.styled(", ".join(notes).ljust(19), "italic"),
            Content.styled(f"  {row.description}" if self.described else "", "dim"),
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
                "\nNo judge is set up yet. Choose this to see which are here.", "$text-warning"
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
    """Use a preset for as long as the panel is open. No file changes."""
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
    await offer_missing_judge(app, session)


async def offer_missing_judge(app: App[Any], session: Session) -> None:
    if session.settings["guard.mode"] == "auto" and judge_problem(session.settings):
        from enclave_tui.panel.shared.judge_dialog import offer_judge

        OFFERED_A_JUDGE.add(app)
        if not await offer_judge(app, session):
            app.notify(_NO_OFFER, title="No judge was found", severity="warning", timeout=10)
