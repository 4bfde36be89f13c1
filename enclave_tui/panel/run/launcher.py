"""Picks the command for the pane: an installed agent, the shell, or anything typed."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.segment import Segment
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.strip import Strip
from textual.widgets import Input, OptionList, SelectionList, Static

from enclave_tui.base import data
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_program, programs_named
from enclave_tui.base.text import command_line, short_path, visible
from enclave_tui.panel.run import start_up_tick
from enclave_tui.panel.run.interrupted import Interrupted
from enclave_tui.panel.shared.notices import report
from enclave_tui.panel.shared.session import Session
from enclave_tui.policy.home.start_up_files import start_up_files
from enclave_tui.widgets.fitting import shortened
from enclave_tui.widgets.keys import Hints, clickable
from enclave_tui.widgets.textual_internals import ChoiceList

_FOLDER_COLUMNS = 56
# Inside double quotes, the group, a shell still acts on $ and `.
_QUOTED = re.compile(r"""\\.|'[^']*'|"((?:[^"\\]|\\.)*)\"""")
_NEEDS_A_SHELL = re.compile(r"[|&;<>()$`*?~\[{]|^\w+=")


def user_shell() -> str:
    shell = os.environ.get("SHELL", "")
    return shell if is_program(shell) else "/bin/sh"


def installed_agents() -> dict[str, str]:
    """Map the name of each installed agent to its program."""
    path = os.environ.get("PATH", "")
    return {
        name: found for name in data.agents() if (found := next(programs_named(name, path), ""))
    }


def parse_command(line: str) -> list[str]:
    """Split a command line. It gets a shell only if it needs one, so agents are recognised."""
    line = line.strip()
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise EnclaveError(f"{error}. Check the quotes and backslashes.") from None
    unquoted = _QUOTED.sub(lambda part: "".join(set(part[1] or "") & set("$`")), line)
    return [user_shell(), "-c", line] if _NEEDS_A_SHELL.search(unquoted) else words


class _Agents(SelectionList[str], ChoiceList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "select", "toggle")]

    def render_line(self, y: int) -> Strip:
        """Draw a check box, as Textual tells on from off by colour alone."""
        strip, index = super().render_line(y), self.scroll_offset.y + y
        if index >= self.option_count:
            return strip
        mark = "[x]" if self.get_option_at_index(index).value in self.selected else "[ ]"
        rest = strip.crop(3)
        return Strip([Segment(mark, next(iter(rest)).style), *rest])


class _Programs(ChoiceList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select", "start", system=True),
        # Ahead of the digits and the slash of a command line that is typed straight after.
        Binding("down", "cursor_down", show=False, priority=True),
    ]

    def action_cursor_down(self) -> None:
        if self.highlighted == self.option_count - 1:
            self.screen.focus_next()
        else:
            super().action_cursor_down()

    def action_cursor_up(self) -> None:
        if (
            self.highlighted == 0
            and self.query_ancestor(Launcher).query_one("#interrupted").display
        ):
            self.screen.focus_previous()
        else:
            super().action_cursor_up()


class _CommandLine(Input):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", "start", system=True),
        Binding("escape", "app.focus_previous", "leave the field", system=True),
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.simulate_key('tab')", show=False),
    ]


def _switch(key: str, name: str, value: Content, action: str) -> Content:
    label = Content.assemble((f"{key:<7}", "bold $text-primary"), (f"{name:<8}", "$text-muted"))
    return clickable(label + value, action)


class Launcher(VerticalScroll, can_focus=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "next_field", show=False, priority=True),
        Binding("shift+tab", "previous_field", show=False, priority=True),
    ]
    DEFAULT_CSS = """
    Launcher {
        align: center middle; padding: 0 2; scrollbar-size-vertical: 1;
        & > Vertical { width: 100%; max-width: 72; height: auto; }
        .heading { color: $text-muted; margin-top: 1; }
        #title { text-style: bold; margin-bottom: 1; }
        #switches { margin-top: 1; text-wrap: nowrap; text-overflow: ellipsis; }
        #boundary { color: $text-muted; padding-left: 15; }
        #obstacle { border: round $error; padding: 0 1; margin-bottom: 1; display: none; }
        #interrupted { height: auto; margin-bottom: 1; display: none; }
        #mistake { color: $text-error; display: none; }
        OptionList {
            height: auto; max-height: 12; background: $background;
            text-wrap: nowrap; text-overflow: ellipsis; scrollbar-size-vertical: 1;
            &:focus { background-tint: transparent; }
            &:blur > .option-list--option-highlighted { background: transparent; }
        }
    }
    """

    def __init__(
        self, given: Sequence[str], launch: Callable[[Sequence[str], Sequence[str]], None]
    ) -> None:
        """`launch` is called with the chosen command, and the agents that it may start."""
        super().__init__()
        self._launch = launch
        agents, shell = installed_agents(), user_shell()
        rows = [([name], name, short_path(path)) for name, path in agents.items()]
        rows.append(([shell], visible(os.path.basename(shell)), "your shell"))
        if len(given) == 1 and given[0] == os.path.basename(shell):
            rows[-1] = (list(given), *rows[-1][1:])
        if given and all(list(given) != command for command, _, _ in rows):
            rows.insert(0, (list(given), command_line(given)[:200], "as given"))
        self._commands = [command for command, _, _ in rows]
        labels = (Content.assemble((f" {n:<12} ", "bold"), (note, "dim")) for _, n, note in rows)
        self._programs = _Programs(*labels, compact=True)
        self._programs.highlighted = self._commands.index(list(given)) if given else 0
        self.trace = False
        # Whether a run is going in the folder already.
        self.is_shared = False
        self._agents = _Agents(*((name, name) for name in agents), compact=True)

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Hints(id="obstacle")
            with Vertical(id="interrupted"):
                yield Static("Interrupted by a reboot or a kill (↑)", classes="heading")
                yield Interrupted()
            yield Static("What should run?", id="title")
            yield self._programs
            yield Static("Or any command", classes="heading")
            yield _CommandLine(placeholder="npm test", compact=True)
            yield Static(id="mistake", markup=False)
            if self._agents.option_count:
                heading = "Agents that the shell or command may start, with their logins"
                yield Static(heading, classes="heading")
                yield self._agents
            yield Hints(id="switches")
            yield Static(id="boundary", markup=False)

    def focus_first(self) -> None:
        for offer in self.query(Interrupted):
            offer.load()
        self.screen.set_focus(self._programs, scroll_visible=False)

    def action_next_field(self) -> None:
        self.screen.focus_next("Launcher *")

    def action_previous_field(self) -> None:
        self.screen.focus_previous("Launcher *")

    def toggle_trace(self, session: Session) -> None:
        self.trace = not self.trace
        self.show_boundary(session)

    @work(group="start-up files")
    async def toggle_start_up_files(self, session: Session) -> None:
        try:
            await start_up_tick.toggle(self.app, user_shell())
        except EnclaveError as error:
            report(self.app, error)
        self.show_boundary(session)

    def offers_files(self, session: Session) -> bool:
        hides = (
            session.settings["sandbox.enabled"] and session.settings["filesystem.home"] == "hidden"
        )
        return bool(hides and start_up_files(user_shell()))

    def offers_worktree(self, session: Session) -> bool:
        return bool(session.worktree) or os.path.isdir(f"{session.selection.workspace}/.git")

    def _worktree(self, session: Session) -> Content:
        if self.is_shared:
            words = "a run is going here: give this one a worktree"
            return Content.styled(words, "bold $text-warning")
        if session.worktree:
            return Content(f"the worktree {visible(session.worktree)}")
        return Content.assemble("the main checkout", (", or a worktree of its own", "$text-muted"))

    def show_boundary(self, session: Session) -> None:
        folder = Content(shortened(short_path(session.project), _FOLDER_COLUMNS))
        about = (" list even the refusals that a program hides", "$text-muted")
        trace = Content.assemble("[x]" if self.trace else "[ ]", about)
        preset_name = Content(visible(session.settings.label))
        switches = [
            _switch("f", "folder", folder, "app.change_workspace"),
            _switch("T", "trace", trace, "app.in_tab('trace')"),
            _switch("P", "preset", preset_name, "app.switch_preset"),
        ]
        if self.offers_files(session):
            tick = start_up_tick.tick(user_shell())
            switches.insert(2, _switch("S", "shell", tick, "app.in_tab('start_up_files')"))
        if self.offers_worktree(session):
            switches.insert(
                1, _switch("w", "git", self._worktree(session), "app.in_tab('worktree')")
            )
        self.query_one("#switches", Hints).update(Content("\n").join(switches))
        preset = session.settings.preset
        # A preset's description holds only while other settings leave it as it is.
        holds = session.settings.label == preset.name and not session.problem
        lines = [Content(visible(preset.description))] if holds else []
        if names := ", ".join(visible(file.name) for file in session.untrusted):
            left_out = session.selection.ignore_untrusted
            note = "left out" if left_out else "you'll be asked first"
            lines.append(Content.styled(f"Not trusted, so {note}: {names}", "$text-warning"))
        self.query_one("#boundary", Static).update(Content("\n").join(lines))

    def show_obstacle(self, title: str, text: Content) -> None:
        """Show what stands in the way of a launch. An empty title clears it."""
        box = self.query_one("#obstacle", Static)
        box.display, box.border_title = bool(title), Content(title)
        box.update(text)

    def _choose(self, command: list[str]) -> None:
        is_agent = len(command) == 1 and command[0] in data.agents()
        self._launch(tuple(command), () if is_agent else tuple(self._agents.selected))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._choose(self._commands[event.option_index])

    def on_input_changed(self) -> None:
        self.query_one("#mistake").display = False

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            if command := parse_command(event.value):
                self._choose(command)
        except EnclaveError as error:
            mistake = self.query_one("#mistake", Static)
            mistake.update(str(error))
            mistake.display = True
