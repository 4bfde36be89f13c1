"""The launcher's list: recent commands, the installed agents and the shell, each once."""

import os
from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message

from enclave_tui.base import data
from enclave_tui.base.paths import is_program, programs_named
from enclave_tui.base.text import command_line, short_path, visible
from enclave_tui.panel.run.launcher_memory import Memory
from enclave_tui.widgets.textual_internals import ChoiceList

_RECENT_ROWS = 3
_NARROWEST, _WIDEST = 12, 28
_TICKED = "✓ your shell or a command may start it"


def user_shell() -> str:
    shell = os.environ.get("SHELL", "")
    return shell if is_program(shell) else "/bin/sh"


def installed_agents() -> dict[str, str]:
    """Map the name of each installed agent to its program."""
    path = os.environ.get("PATH", "")
    return {
        name: found for name in data.agents() if (found := next(programs_named(name, path), ""))
    }


def as_typed(command: Sequence[str]) -> str:
    is_shell_line = len(command) == 3 and list(command[:2]) == [user_shell(), "-c"]
    return visible(command[2]) if is_shell_line else command_line(command)


class Programs(ChoiceList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select", "start", system=True),
        Binding("right", "edit", show=False, priority=True),
        Binding("space", "tick", show=False, priority=True),
        # Ahead of the digits and the slash of a command line that is typed straight after.
        Binding("down", "cursor_down", show=False, priority=True),
    ]

    class Ticked(Message):
        """The agents that a shell or command may start have changed."""

    def __init__(self, given: Sequence[str]) -> None:
        super().__init__(compact=True)
        self._given = list(given)
        self.installed = installed_agents()
        self.commands: list[list[str]] = []
        self.ticked: list[str] = []

    @property
    def command(self) -> list[str]:
        return self.commands[self.highlighted or 0]

    def load(self, memory: Memory) -> None:
        """List the commands, and point at the one that was given or else the latest."""
        shell = user_shell()
        shell_row = self._given if self._given == [os.path.basename(shell)] else [shell]
        usual = [*([name] for name in self.installed), shell_row]
        given = [self._given] if self._given and self._given not in memory.commands else []
        latest = [*given, *memory.commands]
        recent = [each for each in latest if each not in usual and each != [shell]]
        self.commands = [*recent[:_RECENT_ROWS], *usual]
        self.ticked = [name for name in memory.agents if name in self.installed]
        self.set_options(map(self._label, self.commands))
        first = next((each for each in latest if each in self.commands), self.commands[0])
        self.highlighted = self.commands.index(first)

    def _label(self, command: list[str]) -> Content:
        if command is self.commands[-1]:
            name, note = visible(os.path.basename(command[0])), ("your shell", "dim")
        elif len(command) > 1 or command[0] not in self.installed:
            name = as_typed(command)[:200]
            note = ("as given" if command == self._given else "recent", "dim")
        elif (name := command[0]) in self.ticked:
            note = (_TICKED, "italic")
        else:
            note = (short_path(self.installed[name]), "dim")
        longest = max((len(as_typed(each)) for each in self.commands[:-1]), default=0)
        width = min(max(longest + 1, _NARROWEST), _WIDEST)
        return Content.assemble((f" {name:<{width}} ", "bold"), note)

    def action_tick(self) -> None:
        name, *arguments = self.command
        if name in self.installed and not arguments:
            self.ticked = sorted(set(self.ticked) ^ {name})
            self.replace_option_prompt_at_index(self.highlighted or 0, self._label(self.command))
            self.post_message(self.Ticked())

    async def action_edit(self) -> None:
        await self.app.run_action("edit_command", self.query_ancestor("Launcher"))

    def action_cursor_down(self) -> None:
        if self.highlighted == self.option_count - 1:
            self.screen.focus_next()
        else:
            super().action_cursor_down()

    def action_cursor_up(self) -> None:
        interrupted = self.query_ancestor("Launcher").query_one("#interrupted")
        if self.highlighted == 0 and interrupted.display:
            self.screen.focus_previous()
        else:
            super().action_cursor_up()
