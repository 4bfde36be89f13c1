"""The presets as a table that says what each one means."""

from typing import ClassVar, NamedTuple

from textual.binding import BindingType
from textual.content import Content
from textual.widgets.option_list import Option

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import visible
from enclave_tui.panel.shared.policy_words import judge_problem
from enclave_tui.settings import presets
from enclave_tui.settings.settings import Layer, Settings
from enclave_tui.widgets.keys import in_order
from enclave_tui.widgets.textual_internals import ChoiceList

_COMMANDS = {"off": "not reviewed", "auto": "a model judges", "on": "you approve"}
_HOME = {"readable": "secrets hidden", "hidden": "hidden"}
_WIDTHS = (14, 9, 16, 16)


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
    """The judge is mostly set up in the user's own files, not in the preset."""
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
        """`settings` are those of the next run, and `live` those of the running one."""
        cursor = self.row.name if self.rows else settings.preset.name
        names = presets.preset_names()
        self.rows = [_with_judge(preset_row(name), settings) for name in names]
        self.set_options(Option(self._line(row, settings, live)) for row in self.rows)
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
