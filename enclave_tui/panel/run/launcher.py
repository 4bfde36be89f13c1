"""Picks the command for the pane: an installed agent, the shell, or anything typed."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Input, OptionList, Static

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path, visible
from enclave_tui.panel.run import launcher_memory, start_up_tick
from enclave_tui.panel.run.interrupted import Interrupted
from enclave_tui.panel.run.preflight import offer_judge_once
from enclave_tui.panel.run.programs import Programs, as_typed, user_shell
from enclave_tui.panel.shared.notices import report
from enclave_tui.panel.shared.policy_words import reach_line
from enclave_tui.panel.shared.session import Session
from enclave_tui.policy.agents import agent_in
from enclave_tui.policy.home.start_up_files import start_up_files
from enclave_tui.widgets.fitting import shortened
from enclave_tui.widgets.keys import Hints, clickable

_FOLDER_COLUMNS = 56
_ANY_COMMAND = "Or any command, such as npm test"
# Inside double quotes, the group, a shell still acts on $ and `.
_QUOTED = re.compile(r"""\\.|'[^']*'|"((?:[^"\\]|\\.)*)\"""")
_NEEDS_A_SHELL = re.compile(r"[|&;<>()$`*?~\[{]|^\w+=")


def parse_command(line: str) -> list[str]:
    """Split a command line. It gets a shell only if it needs one, so agents are recognised."""
    line = line.strip()
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise EnclaveError(f"{error}. Check the quotes and backslashes.") from None
    unquoted = _QUOTED.sub(lambda part: "".join(set(part[1] or "") & set("$`")), line)
    return [user_shell(), "-c", line] if _NEEDS_A_SHELL.search(unquoted) else words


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
        #title { text-style: bold; }
        #reach { color: $text-muted; margin-bottom: 1; }
        #switches { margin-top: 1; text-wrap: nowrap; text-overflow: ellipsis; }
        #boundary { color: $text-muted; padding-left: 15; }
        #list-keys { color: $text-muted; padding-left: 1; }
        Input, Input:focus { padding-left: 1; }
        #obstacle { border: round $error; padding: 0 1; margin-bottom: 1; display: none; }
        #interrupted { height: auto; margin-bottom: 1; display: none; }
        #mistake { color: $text-error; display: none; }
        OptionList {
            height: auto; max-height: 34vh; background: $background;
            text-wrap: nowrap; text-overflow: ellipsis; scrollbar-size-vertical: 1;
            &:focus { background-tint: transparent; }
            &:blur > .option-list--option-highlighted { background: transparent; }
        }
    }
    """

    def __init__(
        self, given: Sequence[str], launch: Callable[[Sequence[str], Sequence[str]], None]
    ) -> None:
        """Make a launcher that calls `launch` with a command and the agents that it may start."""
        super().__init__()
        self._launch = launch
        self._programs = Programs(given)
        self._interrupted = Interrupted()
        self._field = _CommandLine(placeholder=_ANY_COMMAND, compact=True, select_on_focus=False)
        self._obstacle, self._switches = Hints(id="obstacle"), Hints(id="switches")
        self._reach = Static(id="reach", markup=False)
        self._mistake = Static(id="mistake", markup=False)
        self._boundary = Static(id="boundary", markup=False)
        self._session: Session | None = None
        # The project whose commands are listed.
        self._project = ""
        self.trace = False
        # Whether a run is going in the folder already.
        self.is_shared = False

    def compose(self) -> ComposeResult:
        with Vertical():
            yield self._obstacle
            with Vertical(id="interrupted"):
                yield Static("Interrupted by a reboot or a kill (↑)", classes="heading")
                yield self._interrupted
            yield Static("What should run?", id="title")
            yield from (self._reach, self._programs, self._field, self._mistake)
            yield Static(self._list_keys(), id="list-keys")
            yield from (self._switches, self._boundary)

    def _list_keys(self) -> Content:
        key = "bold $text-primary"
        words = Content.assemble(("→", key), " add flags")
        tick = Content.assemble("   ", ("space", key), " let your shell start this agent too")
        return words + tick if self._programs.installed else words

    def action_edit_command(self) -> None:
        self._field.value = f"{as_typed(self._programs.command)} "
        self._field.cursor_position = len(self._field.value)
        self.screen.set_focus(self._field)

    def on_programs_ticked(self) -> None:
        if self._session:
            self.show_boundary(self._session)

    def focus_first(self) -> None:
        if self._interrupted.is_mounted:
            self._interrupted.load()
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

    @work(group="judge")
    async def _offer_judge(self, session: Session) -> None:
        await offer_judge_once(self.app, session)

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
        # With a command given, the offer comes before its start.
        if self._session is None and not session.command:
            self._offer_judge(session)
        self._session = session
        if session.project != self._project:
            self._project = session.project
            self._programs.load(launcher_memory.recall(self._project))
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
        self._switches.update(Content("\n").join(switches))
        colour = "" if session.settings["sandbox.enabled"] else "$text-error"
        reach = Content.styled(reach_line(session.settings, self._programs.ticked), colour)
        self._reach.update("" if session.problem else reach)
        self._boundary.display = bool(session.untrusted)
        if names := ", ".join(visible(file.name) for file in session.untrusted):
            left_out = session.selection.ignore_untrusted
            note = "left out" if left_out else "you'll be asked first"
            words = f"Not trusted, so {note}: {names}"
            self._boundary.update(Content.styled(words, "$text-warning"))

    def show_obstacle(self, title: str, text: Content) -> None:
        """Show what stands in the way of a launch. An empty title clears it."""
        self._obstacle.display, self._obstacle.border_title = bool(title), Content(title)
        self._obstacle.update(text)

    def _choose(self, command: list[str]) -> None:
        ticked = self._programs.ticked
        launcher_memory.remember(self._project, command, ticked)
        self._programs.load(launcher_memory.recall(self._project))
        # An agent gets only its own login, whatever flags it has.
        self._launch(tuple(command), () if agent_in(command) else tuple(ticked))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self._programs.still_lists(event):
            self._choose(self._programs.commands[event.option_index])

    def on_input_changed(self) -> None:
        self._mistake.display = False

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            if command := parse_command(event.value):
                event.input.clear()
                self._choose(command)
        except EnclaveError as error:
            self._mistake.update(str(error))
            self._mistake.display = True
