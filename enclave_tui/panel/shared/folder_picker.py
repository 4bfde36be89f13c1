"""Picks a workspace by typing its path or walking to it."""

import os
from itertools import islice
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input, Static
from textual.widgets.option_list import Option

from enclave_tui.base.paths import real_path
from enclave_tui.base.text import short_path, visible
from enclave_tui.policy.build import workspace_problem
from enclave_tui.widgets.dialogs import Dialog
from enclave_tui.widgets.keys import Hints, key_hint, pressable
from enclave_tui.widgets.textual_internals import ChoiceList

_MAX_ENTRIES = 20_000
_MAX_LISTED = 200
_UP = ".."


def _folders_starting(path: str) -> list[str]:
    parent, start = os.path.split(path)
    try:
        with os.scandir(parent) as entries:
            names = [e.name for e in islice(entries, _MAX_ENTRIES) if e.is_dir()]
    except (OSError, ValueError):
        return []
    shown = (n for n in names if n.startswith(start) and (start or not n.startswith(".")))
    return sorted(n for n in shown if visible(n) == n)[:_MAX_LISTED]


def _as_typed(folder: str) -> str:
    return f"{short_path(folder).rstrip('/')}/"


class FolderPicker(Dialog):
    """Asks for a folder. Its result is a real path that can be a workspace."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move(1)"),
        Binding("up", "move(-1)"),
        Binding("tab", "complete"),
    ]
    DEFAULT_CSS = """
    FolderPicker OptionList {
        height: 8; margin-top: 1; background: $surface; scrollbar-size-vertical: 1;
        & > .option-list--option-highlighted { text-style: reverse; }
    }
    """

    def __init__(self, current: str, why: str = "") -> None:
        super().__init__("Choose a workspace", visible(why))
        self._current = current
        start = "~/" if why or visible(current) != current else _as_typed(current)
        self._input = Input(start, compact=True, select_on_focus=False)
        self._list = ChoiceList(compact=True)
        self._list.can_focus = False
        self._names: list[str] = []

    def compose_controls(self) -> ComposeResult:
        yield from (self._input, self._list, Static(id="problem", markup=False))
        keys = pressable([("tab", "go into"), ("enter", "open"), ("esc", "cancel")])
        yield Hints(key_hint("↑↓", "pick   ") + keys)

    def _typed_path(self) -> str:
        # A path typed after the one that was offered replaces it.
        text = self._input.value.replace("\0", "")
        text = text[max(text.rfind("//"), text.rfind("/~/")) + 1 :]
        return os.path.join(self._current, os.path.expanduser(text))

    def on_input_changed(self) -> None:
        path = self._typed_path()
        inside = _folders_starting(path)
        is_folder = path.endswith("/") and os.path.isdir(path)
        self._names = [_UP, *inside] if is_folder and os.path.realpath(path) != "/" else inside
        self._list.set_options(Content(f"{name}/") for name in self._names)
        if not inside and (is_folder or not os.path.isdir(path)):
            note = "It holds no folders. Enter opens it." if is_folder else "No folder matches."
            self._list.add_option(Option(note, disabled=True))
        self.query_one("#problem", Static).update("")

    def action_move(self, step: int) -> None:
        if self._list.highlighted is None and step > 0 and self._names[1:]:
            self._list.highlighted = int(self._names[0] == _UP)
        elif step > 0:
            self._list.action_cursor_down()
        else:
            self._list.action_cursor_up()

    def action_complete(self) -> None:
        picked = self._list.highlighted
        inside = (name for name in self._names if name != _UP)
        if name := next(inside, "") if picked is None else self._names[picked]:
            folder = os.path.join(os.path.dirname(self._typed_path()), name)
            self._input.value = _as_typed(os.path.normpath(folder))
            self._input.cursor_position = len(self._input.value)

    def on_option_list_option_selected(self) -> None:
        self.action_complete()

    def on_input_submitted(self) -> None:
        if (picked := self._list.highlighted) is not None:
            goes_up = self._names[picked] == _UP
            self.action_complete()
            if goes_up:
                return
        folder = real_path(self._typed_path())
        if problem := workspace_problem(folder):
            self.query_one("#problem", Static).update(visible(problem))
        else:
            self.dismiss(folder)
