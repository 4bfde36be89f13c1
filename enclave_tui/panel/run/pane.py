"""One pane: its launcher or its terminal, with a folder and a preset of its own."""

import math
import os
import signal
from collections.abc import Callable, Sequence
from functools import partial

from textual import events, work
from textual.app import ComposeResult
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import visible_lines
from enclave_tui.panel.run import start_up_tick
from enclave_tui.panel.run.adoption import LivePane, selection_of
from enclave_tui.panel.run.answering import Answering
from enclave_tui.panel.run.error_watcher import ErrorWatcher
from enclave_tui.panel.run.interrupted import resuming_command
from enclave_tui.panel.run.launcher import Launcher
from enclave_tui.panel.run.preflight import Preflight
from enclave_tui.panel.shared.input_delay import KeyDropped
from enclave_tui.panel.shared.notices import report
from enclave_tui.panel.shared.runs import Runs
from enclave_tui.panel.shared.session import Session
from enclave_tui.panel.shared.tab import Tab
from enclave_tui.panel.shared.wording import run_name
from enclave_tui.protocol import control_client as control
from enclave_tui.protocol import pane_records
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.protocol.pane_records import PaneRecord
from enclave_tui.protocol.status import State
from enclave_tui.settings.settings import Settings
from enclave_tui.terminal.connection import run_command
from enclave_tui.widgets.keys import key_hints
from enclave_tui.widgets.terminal import UNKNOWN_STATUS, TerminalPane

_TYPING_SECONDS = 0.35


class TypingGuard:
    """Keeps keys meant for the command, just before or after it runs, from acting on the panel."""

    def __init__(self, pane: TerminalPane) -> None:
        self._pane = pane
        self._typed_ahead: list[events.Key] | None = None
        self._typed_at = -math.inf

    def expect_start(self) -> None:
        self._typed_ahead = self._typed_ahead or []

    def release(self) -> None:
        """Hand what was typed ahead to the command, if one did start."""
        keys, self._typed_ahead = self._typed_ahead or [], None
        if self._pane.running:
            for key in keys:
                self._pane.on_key(key)
        elif keys:
            self._pane.app.post_message(KeyDropped("Keys ignored: the command didn't start"))

    def holds_back(self, key: events.Key) -> bool:
        pane = self._pane
        if self._typed_ahead is not None:
            if not pane.screen.is_active:
                if self._typed_ahead:
                    pane.app.post_message(KeyDropped("Keys ignored: a question came first"))
                self._typed_ahead.clear()
            elif key.is_printable or key.key in ("enter", "backspace"):
                self._typed_ahead.append(key)
                return True
        typed = key.is_printable and pane.app.focused is pane
        goes_on = key.time - self._typed_at < _TYPING_SECONDS
        self._typed_at = key.time if typed and (pane.running or goes_on) else -math.inf
        if is_late := typed and goes_on and not pane.running:
            pane.app.post_message(KeyDropped("Key ignored: the command has ended"))
        return is_late


class Pane(Widget):
    DEFAULT_CSS = "Pane { width: 1fr; height: 1fr; }"

    class Changed(Message):
        """Something that the header or the strip of panes shows has changed."""

    def __init__(
        self, session: Session, runs: Runs, run_tab: Tab, live: LivePane | None = None
    ) -> None:
        super().__init__()
        self.session, self._runs = session, runs
        # The panel's tabs as opened for this pane, so that an edit stays with its folder.
        self.tabs: dict[str, Tab] = {"run": run_tab}
        session.live_run = lambda: self.run
        self.preflight = Preflight(session)
        self.launcher = Launcher(session.command, self.launch)
        # With a command given, the launcher shows only if that doesn't start.
        self.launcher.display = not session.command
        self.terminal = TerminalPane()
        self.terminal.image_saver = self._image_saver
        self.terminal.display = live is not None
        self.typing = TypingGuard(self.terminal)
        # What runs in this pane, or last did, and whether another panel shows it now.
        self._live = live
        self.is_elsewhere = False
        # The interrupted pane whose place the next launch takes.
        self._resumes: PaneRecord | None = None
        if session.command and not live:
            self.typing.expect_start()
        # How the last command ended, while its screen is shown.
        self.status: int | None = None
        # Whether its command has rung the bell out of sight.
        self.rang = False
        # What its program is doing, and whether that has finished a turn out of sight.
        self.state: State = ""
        self.has_finished = False
        # The latest run, which is kept after it ends.
        self.last_run: RunInfo | None = None
        self._error_watcher: ErrorWatcher | None = None
        self._agents: Sequence[str] = live.record.agents if live else ()
        self._ran: Sequence[str] = session.command
        self._started_on_host = False

    @property
    def running(self) -> bool:
        return self.terminal.running

    @property
    def run(self) -> RunInfo | None:
        """The pane's live run, once that has attached to the panel."""
        return self._runs.with_pid(self.terminal.pid)

    @property
    def on_host(self) -> bool:
        run = self.run
        return self.running and (run.backend == "host" if run else self._started_on_host)

    @property
    def title(self) -> str:
        return "Launcher" if self.launcher.display else run_name(self._ran)

    def _image_saver(self) -> Callable[[], str] | None:
        """Return the saver of images for a sandboxed agent. Others have uses for Ctrl+V."""
        run = self.run
        if not run or self.on_host:
            return None
        from enclave_tui.panel.run.paste_image import hand_in_image
        from enclave_tui.policy.agents import agents_of

        has_agent = self._agents or agents_of(self.session.settings, run.command)
        return partial(hand_in_image, locations.run_folder(run.id)) if has_agent else None

    def compose(self) -> ComposeResult:
        yield from (self.launcher, self.terminal)

    def on_mount(self) -> None:
        self.session.changed.subscribe(self, lambda _: self._follow_session())
        self._runs.changed.subscribe(self, lambda _: self._follow_state(), immediate=True)
        self._show_obstacle()
        if self._live:
            self.attach(take=self.display)
        else:
            self.call_after_refresh(self._open)

    @work(group="launch")
    async def _open(self) -> None:
        if self.session.command:
            if not self._resumes:
                self.launch(self.session.command, self._agents)
            return
        await self.preflight.check_sandbox()
        self._show_obstacle()
        if self.preflight.refused_workspace() and self.screen.is_active:
            await self.preflight.pick_workspace(self.app)

    def _follow_session(self) -> None:
        workspace = self.session.selection.workspace
        if self.status is not None and self._live and self._live.record.workspace != workspace:
            # Running it again would start the command in a folder that it has never seen.
            self.show_launcher()
        self._show_obstacle()

    def _follow_state(self) -> None:
        state = self._runs.states.get(run.id, "") if (run := self.run) else ""
        if state != self.state:
            self.has_finished = (self.state, state) == ("working", "idle") and not self.is_in_sight
            self.state = state
            self.post_message(self.Changed())

    def note_key(self, key: events.Key) -> None:
        """Tell the run when its question is answered, for which most agents have no hook."""
        state = "idle" if key.key == "escape" else "working"
        is_answer = key.key in ("enter", "escape") or key.key.isdigit()
        if is_answer and self.state == "waiting" and (run := self.run):
            message = {"op": "status.seen", "signs": [("answer", (state, ""))]}
            self.run_worker(control.call_run(run.id, message), exit_on_error=False)

    @property
    def is_in_sight(self) -> bool:
        return all(node.display for node in self.ancestors_with_self)

    def on_show(self) -> None:
        if self.has_finished:
            self.has_finished = False
            self.post_message(self.Changed())

    @property
    def has_request(self) -> bool:
        return any(asked.run.pid == self.terminal.pid for asked in self._runs.waiting.values())

    @property
    def needs_user(self) -> bool:
        """Whether it has a request waiting, or asks at its own prompt."""
        return self.has_request or self.state == "waiting"

    def focus_first(self) -> None:
        if self.terminal.display:
            self.screen.set_focus(self.terminal)
        elif self.launcher.display:
            self.launcher.focus_first()

    # Starting and ending

    def run_again(self) -> None:
        if self.is_elsewhere:
            self.attach(take=True)
        else:
            self.launch(self._ran, self._agents)

    def attach(self, *, take: bool) -> None:
        """Show the pane's live command. With `take`, even if another panel does."""
        if self._live:
            (record, pid), settings = self._live, self.session.settings
            self.is_elsewhere, self.session.live_settings = False, settings
            self._started_on_host = not settings["sandbox.enabled"]
            tap = self._watch_errors(settings, record.command)
            self.terminal.attach(record.id, pid, take=take, tap=tap)
            self.last_run = self.run
            self._follow_state()
            self.post_message(self.Changed())

    def resume(self, record: PaneRecord) -> None:
        """Start what a reboot has ended, in its own folder and with its own settings."""
        self._resumes, self._agents = record, record.agents
        self.session.command = tuple(resuming_command(record))
        self.session.select(selection_of(record))
        self.launch(self.session.command, record.agents)

    def launch(self, command: Sequence[str], agents: Sequence[str]) -> None:
        if not self.running:
            self.typing.expect_start()
            self._launch(command, agents)

    @work(group="launch", exclusive=True)
    async def _launch(self, command: Sequence[str], agents: Sequence[str]) -> None:
        try:
            await self._start(command, agents)
        finally:
            self._resumes = None
            self.typing.release()

    async def _start(self, command: Sequence[str], agents: Sequence[str]) -> None:
        self.session.command = tuple(command)
        try:
            launch = await self.preflight.prepare_launch(self.app, agents)
        except EnclaveError as error:
            report(self.app, error)
            launch = None
        stuck = self._show_obstacle()
        if not launch:
            if stuck or not self.terminal.display:
                self.show_launcher()
            return
        self._ran, self._agents, self.status = command, agents, None
        sandboxed = launch.settings["sandbox.enabled"] and not self.preflight.unavailable
        self._started_on_host = not sandboxed
        self.session.live_settings = launch.settings
        self.launcher.display, self.terminal.display = False, True
        flags = [
            *launch.selection.flags(),
            *(["--trace"] if self.launcher.trace and sandboxed else []),
            *(start_up_tick.flags(command) if sandboxed else []),
        ]
        record = pane_records.new_record(list(command), self.session.selection)
        record = record._replace(agents=tuple(agents))
        self.last_run, self.is_elsewhere, self._live = None, False, LivePane(record, 0)
        tap = self._watch_errors(launch.settings, command)
        argv = run_command(flags, command)
        self.terminal.start(argv, cwd=record.workspace, env=os.environ, tap=tap, record=record)
        if self._resumes:
            pane_records.remove(self._resumes.workspace, self._resumes.id)
        self._take_focus()
        self.session.changed.publish(None)

    def _watch_errors(
        self, settings: Settings, command: Sequence[str]
    ) -> Callable[[bytes], None] | None:
        self._error_watcher = None
        if not self._started_on_host:
            self._error_watcher = ErrorWatcher(self.terminal, self._runs, settings, command)
        return self._error_watcher.feed if self._error_watcher else None

    def _take_focus(self) -> None:
        # A key that is on its way to a card must not land in the terminal.
        is_answering = isinstance(focused := self.screen.focused, Answering) and focused.asked
        if not is_answering and self.is_in_sight:
            self.focus_first()

    def on_terminal_pane_exited(self, event: TerminalPane.Exited) -> None:
        self.session.live_settings, self.status = None, event.status
        self.session.changed.publish(None)
        if self._error_watcher:
            self._check_last_errors(self._error_watcher, self.last_run)

    # A fault in it is no reason to end the other panes.
    @work(exit_on_error=False)
    async def _check_last_errors(self, watcher: ErrorWatcher, run: RunInfo | None) -> None:
        await watcher.finish(run)

    def on_terminal_pane_taken(self, event: TerminalPane.Taken) -> None:
        if self._live and not self.running:
            self._live, self.is_elsewhere = self._live._replace(pid=event.pid), True
            self.session.changed.publish(None)

    def on_terminal_pane_bell(self) -> None:
        self.app.bell()
        if not (self.display or self.rang):
            self.rang = True
            self.post_message(self.Changed())

    def show_launcher(self) -> None:
        self.launcher.display, self.terminal.display, self.status = True, False, None
        self.is_elsewhere = False
        self._take_focus()
        self.post_message(self.Changed())

    @work(group="launch", exclusive=True)
    async def check_again(self) -> None:
        await self.preflight.check_sandbox()
        self._show_obstacle()
        self.notify("There is still no sandbox." if self.preflight.unavailable else "It works now.")

    @work(group="launch", exclusive=True)
    async def run_on_host(self) -> None:
        from enclave_tui.panel.shared.preset_switch import confirm_host

        if await confirm_host(self.app):
            self.session.select(self.session.selection._replace(preset="free"))
            if self.session.command:
                self.launch(self.session.command, self._agents)

    # Status text

    def ending(self) -> Content:
        """Say how the command ended, if it has."""
        if (status := self.status) is None:
            return Content.styled("open in another panel" if self.is_elsewhere else "", "bold")
        if status == UNKNOWN_STATUS:
            return Content.styled("ended", "bold")
        names = {number + 128: number.name for number in signal.Signals}
        words = f"exited {status}" + (f" ({names[status]})" if status in names else "")
        colour = "$text-error" if status else "$text-success"
        return Content.styled(words, f"bold {colour}")

    def _show_obstacle(self) -> bool:
        preflight = self.preflight
        preflight.note_settings()
        self.launcher.show_boundary(self.session)
        title, text, keys = "", "", []
        if problems := preflight.settings_problems():
            title, text = "These settings can't start", "\n".join(map(str, problems))
            keys = [
                ("3", "edit the settings", "app.show_tab('presets')"),
                ("P", "another preset", "app.switch_preset"),
            ]
        elif preflight.lacks_sandbox() and (lack := preflight.unavailable):
            title, text = "No usable sandbox", f"{lack.cause}\n\nFix: {lack.fix}"
            keys = [
                ("c", "check again", "app.simulate_key('c')"),
                ("2", "work on profiles", "app.show_tab('profile')"),
                ("H", "run on the host", "app.simulate_key('H')"),
            ]
        words = Content.assemble(visible_lines(text), "\n\n", key_hints(keys, "   "))
        self.launcher.show_obstacle(title, words)
        self.post_message(self.Changed())
        return bool(title)
