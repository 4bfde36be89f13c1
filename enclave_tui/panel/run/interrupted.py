"""The launcher's offer to start again what a reboot has ended."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.widgets import OptionList

from enclave_tui.agents.resume import Conversation
from enclave_tui.base import data
from enclave_tui.base.text import command_line, shortened, visible
from enclave_tui.base.workspaces import workspace_name
from enclave_tui.panel.shared.wording import run_name
from enclave_tui.protocol import pane_records
from enclave_tui.protocol.pane_records import PaneRecord
from enclave_tui.widgets.textual_internals import ChoiceList


def _conversation(record: PaneRecord) -> Conversation | None:
    stored = record.conversation or {}
    if stored.keys() >= set(Conversation._fields) and stored["agent"] in data.agents():
        return Conversation(*(stored[name] for name in Conversation._fields))
    return None


def resuming_command(record: PaneRecord) -> list[str]:
    conversation = _conversation(record)
    return conversation.resuming()[0] if conversation else record.command


def _label(record: PaneRecord) -> Content:
    line = shortened(command_line(record.command), 30)
    how = "resume" if _conversation(record) else f"run {line} again"
    preset = f", as {visible(record.preset)}" if record.preset else ""
    note = f"{how} in {workspace_name(record.workspace)}{preset}"
    return Content.assemble((f" {run_name(record.command):<12} ", "bold"), (note, "dim"))


class Interrupted(ChoiceList):
    """Lists the panes, then all of them, then a row that forgets them."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select", "start", system=True),
        Binding("down", "cursor_down", show=False, priority=True),
    ]

    class Chosen(Message):
        def __init__(self, records: Sequence[PaneRecord]) -> None:
            super().__init__()
            self.records = records

    def __init__(self) -> None:
        super().__init__(compact=True)
        self._choices: list[list[PaneRecord]] = []

    def load(self) -> None:
        records = pane_records.interrupted()
        self._choices = [[record] for record in records]
        labels = list(map(_label, records))
        if len(records) > 1:
            self._choices.append(records)
            labels.append(Content(f" Start all {len(records)}, each in a pane"))
        self.set_options([*labels, Content.styled(" Forget them", "dim")])
        self.highlighted = len(self._choices) - 1 if records else None
        self.query_ancestor("#interrupted").display = bool(records)

    def on_mount(self) -> None:
        self.load()

    def action_cursor_down(self) -> None:
        if self.highlighted == self.option_count - 1:
            self.screen.focus_next()
        else:
            super().action_cursor_down()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if not self.still_lists(event):
            return
        # Another pane or panel may have started some of them since.
        left = pane_records.interrupted()
        if event.option_index < len(self._choices):
            self.post_message(
                self.Chosen([r for r in self._choices[event.option_index] if r in left])
            )
        else:
            for record, *_ in self._choices:
                pane_records.remove(record.workspace, record.id)
            self.screen.focus_next()
        self.load()
