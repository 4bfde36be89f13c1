"""Edits a draft through switches, pickers and lists."""

import os
import shlex
from collections.abc import Callable
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input, Static

from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.base.text import visible
from enclave_tui.panel.presets.form_rows import (
    COMMAND_KEY,
    FormRow,
    choice_at,
    draw,
    entry_text,
    explain,
    form_rows,
    has_entries,
    parse_entry,
)
from enclave_tui.panel.shared.entry_input import EntryInput
from enclave_tui.settings import presets
from enclave_tui.settings.edit.draft import Draft
from enclave_tui.settings.settings import Settings
from enclave_tui.widgets.cursor_list import RowList
from enclave_tui.widgets.keys import in_order

# The help's rows, without the line above them. It grows so that nothing is cut off.
_FEWEST_HELP_ROWS, _MOST_HELP_ROWS = 2, 7


class SettingsForm(Widget):
    BINDINGS: ClassVar[list[BindingType]] = [
        in_order("enter", "change", "change", tooltip="Change this setting"),
        in_order("space", "change"),
        in_order("right,l", "step(1)"),
        in_order("left,h", "step(-1)"),
        in_order("x,delete", "remove", "remove", tooltip="Remove this entry or value"),
        Binding("escape", "cancel_entry", "cancel"),
    ]
    DEFAULT_CSS = """
    SettingsForm {
        height: 1fr;
        #help {
            height: 2; box-sizing: content-box; padding: 0 1;
            border-top: solid $panel; color: $text-muted;
        }
        #asked {
            display: none; height: 2; padding: 0 1;
            border-top: solid $primary; border-title-color: $text-primary;
        }
        EntryInput { width: 1fr; }
        &.typing #asked { display: block; }
        &.typing #help { border-top: none; }
    }
    """

    def __init__(
        self, edited: Callable[[Draft | None], None], show_toml: Callable[[str], object]
    ) -> None:
        """Make a form that calls `edited` with None after a change, or a trial while typing."""
        super().__init__()
        self._edited, self._show_toml = edited, show_toml
        self.list: RowList[FormRow] = RowList(draw)
        self.entry = EntryInput(self.keep_entry)
        self._asked = Container(self.entry, id="asked")
        self._help = Static(id="help", markup=False)
        # The row whose value is being typed.
        self._open_row: FormRow | None = None
        self._opened_with = ""
        self._removable = False
        self._help_text = Content()
        self._clicked_column = 0
        # Shown in place of the help while the cursor stays on this row.
        self._note: tuple[int, Content] | None = None

    def compose(self) -> ComposeResult:
        yield from (self.list, self._asked, self._help)

    def show(self, draft: Draft, settings: Settings) -> None:
        self._draft, self._settings = draft, settings
        rows = list(form_rows(draft, settings))
        old = self.list.row if self.list.items else None
        own = [i for i, row in enumerate(rows) if old and _key(row) == old.setting.key] or [1]
        offset = 0
        if old and old.entry:
            offset = self.list.cursor - [*map(_key, self.list.items)].index(old.setting.key)
        self.list.show(rows, own[min(offset, len(own) - 1)])

    def point_at(self, key: str) -> None:
        self.list.point_at([*map(_key, self.list.items)].index(key))

    def show_section(self, key: str) -> None:
        """Point at a section's first key, with its heading at the top."""
        self.point_at(key)
        self.call_after_refresh(self.list.scroll_to, y=self.list.cursor - 1, animate=False)

    @property
    def has_typed_entry(self) -> bool:
        return self._open_row is not None and self.entry.value != self._opened_with

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "cancel_entry":
            return self._open_row is not None
        # Not `has_focus`, which lags behind keys that come in a burst.
        focused = self.screen.focused
        if action == "remove" and self.list.items and not self.list.row.entry:
            return focused is self.list and self.list.row.setting.key in self._draft.file.values
        return action not in ("change", "step", "remove") or focused is not self.entry

    def on_cursor_list_moved(self) -> None:
        if self._note and self._note[0] != self.list.cursor:
            self._note = None
        if self._open_row and self.screen.focused is self.list and not self.keep_entry():
            # A click on another row must not drop what was typed.
            return
        if not self._open_row:
            self._show_help(self._note[1] if self._note else explain(self.list.row, self._settings))
        if (removable := self.check_action("remove", ())) != self._removable:
            self._removable = removable
            self.refresh_bindings()

    def _show_help(self, text: Content) -> None:
        if text.plain != self._help_text.plain:
            self._help_text = text
            self._help.update(text, layout=False)
            self.on_resize()

    def on_resize(self) -> None:
        rows = self._help_text.get_height({}, max(self.size.width - 2, 20))
        self._help.styles.height = max(_FEWEST_HELP_ROWS, min(rows, _MOST_HELP_ROWS))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        # Less the cursor's column.
        self._clicked_column = event.screen_x - self.list.region.x - 1

    def on_cursor_list_chosen(self) -> None:
        self.call_later(self._change_clicked)

    def _change_clicked(self) -> None:
        row = self.list.row
        if choice := choice_at(row, self.list.size.width - 3, self._clicked_column):
            self._edit(lambda: self._draft.set(row.setting.key, choice))
        else:
            self.action_change()

    def _show_error(self, error: EnclaveError) -> None:
        # The file is in the box's border, and the line would be one that isn't written yet.
        words = error.problem if isinstance(error, SettingsError) else str(error)
        self._note = self.list.cursor, Content.styled(f"✗ {visible(words)}", "$text-error")
        self._show_help(self._note[1])

    def _edit(self, change: Callable[[], list[str] | None]) -> bool:
        try:
            elsewhere = [scope for scope in change() or () if scope != self._draft.scope]
        except EnclaveError as error:
            self._show_error(error)
            return False
        self._note = None
        self._edited(None)
        if elsewhere:
            note = f"That changes {' and '.join(elsewhere)}, where it is written; so will ctrl+s."
            self._note = self.list.cursor, Content.styled(note, "$text-warning")
        return True

    def action_step(self, steps: int) -> None:
        setting = self.list.row.setting
        choices: list[Any] = [False, True] if setting.kind == "switch" else list(setting.choices)
        if setting.key == "preset":
            choices = presets.preset_names()
        if choices:
            self._edit(lambda: self._step(setting.key, choices, steps))

    def _step(self, key: str, choices: list[Any], steps: int) -> None:
        now = self._draft.value_here(key)
        index = choices.index(now) + steps if now in choices else 0
        self._draft.set(key, choices[index % len(choices)])

    def action_remove(self) -> None:
        row = self.list.row
        if entry := row.entry:
            self._edit(lambda: self._draft.replace(row.setting.key, entry, None))
        else:
            self._edit(lambda: self._draft.file.change({row.setting.key: None}))

    def action_change(self) -> None:
        if not self.keep_entry():
            return
        row = self.list.row
        setting = row.setting
        if setting.kind in ("switch", "choice") or setting.key == "preset":
            self.action_step(1)
            return
        if row.entry:
            text = entry_text(setting, row.value)
        elif has_entries(setting):
            text = ""
        elif setting.key == COMMAND_KEY:
            text = shlex.join(self._draft.file.values.get(setting.key, row.value))
        else:
            text = str(self._draft.file.values.get(setting.key, row.value))
        if setting.key == "sandbox_profile" or visible(text) != text:
            self._show_toml(setting.key)
            return
        folder = self._settings.workspace
        if setting.key == "sandbox_profile_file":
            folder = os.path.dirname(self._draft.file.path)
        self._open_row, self._opened_with = row, text
        self._asked.border_title = setting.key
        self.add_class("typing")
        self.entry.open(setting, text, folder)
        self._show_help(explain(row, self._settings, typing=True))

    def _apply_entry(self, draft: Draft) -> list[str] | None:
        row, text = self._open_row, self.entry.value
        assert row
        key, value = row.setting.key, parse_entry(row.setting, text) if text else None
        if row.entry:
            return draft.replace(key, row.entry, value)
        if has_entries(row.setting):
            draft.add(key, value)
        elif key == COMMAND_KEY:
            draft.set(key, value or ())
        else:
            draft.set(key, value if value or row.setting.kind != "text" else "")
        return None

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        if not self._open_row or event.value != self.entry.value:
            return
        trial = self._draft.copy()
        try:
            if self.has_typed_entry:
                self._apply_entry(trial)
        except EnclaveError as error:
            self._show_error(error)
            self._edited(self._draft)
        else:
            self._show_help(explain(self._open_row, self._settings, typing=True))
            self._edited(trial)

    def keep_entry(self) -> bool:
        """Take what is being typed into the draft, and return whether it is valid."""
        if self.has_typed_entry and not self._edit(lambda: self._apply_entry(self._draft)):
            self.screen.set_focus(self.entry)
            return False
        self._close_entry()
        return True

    def action_cancel_entry(self) -> None:
        self._note = None
        self._close_entry()

    def _close_entry(self) -> None:
        if self._open_row:
            self._open_row = None
            self.screen.set_focus(self.list)
            self.remove_class("typing")
            self.entry.value = ""
            self._edited(None)


def _key(row: FormRow | str) -> str:
    return "" if isinstance(row, str) else row.setting.key
