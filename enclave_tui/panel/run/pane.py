"""One pane: its launcher or its terminal, with a folder and a preset of its own."""

import math
import os
import signal
import sys
from collections.abc import Sequence

from textual import events, work
from textual.app import ComposeResult
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path, visible_lines
from enclave_tui.panel.run import start_up_tick
from enclave_tui.panel.run.answering import Answering
from enclave_tui.panel.run.error_watcher import ErrorWatcher
from enclave_tui.panel.run.launcher import Launcher
from enclave_tui.panel.run.preflight import Preflight
from enclave_tui.panel.shared.notices import report
from enclave_tui.panel.shared.runs import Runs
from enclave_tui.panel.shared.session import Session
from enclave_tui.panel.shared.tab import Tab
from enclave_tui.panel.shared.wording import run_name
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.widgets.dialogs import ChoiceDialog, Option
from enclave_tui.widgets.keys import key_hints
from enclave_tui.widgets.terminal import TerminalPane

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
        """Hands what was typed ahead to the command, if one did start."""
        keys, self._typed_ahead = self._typed_ahead or [], None
        if self._pane.running:
            for key in keys:
                self._pane.on_key(key)

    def holds_back(self, key: events.Key) -> bool:
        pane = self._pane
        if self._typed_ahead is not None:
            if not pane.screen.is_active:
                self._typed_ahead.clear()  # A question came in between.
            elif key.is_printable or key.key in ("enter", "backspace"):
                self._typed_ahead.append(key)
                return True
        typed = key.is_printable and pane.app.focused is pane
        goes_on = key.time - self._typed_at < _TYPING_SECONDS
        self._typed_at = key.time if typed and (pane.running or goes_on) else -math.inf
        return typed and goes_on and not pane.running


class Pane(Widget):
    DEFAULT_CSS = "Pane { width: 1fr; height: 1fr; }"

    class Changed(Message):
        """Something that the header or the strip of panes shows has changed."""

    def __init__(self, session: Session, runs: Runs, run_tab: Tab) -> None:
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
        self.terminal.display = False
        self.typing = TypingGuard(self.terminal)
        if session.command:
            self.typing.expect_start()
        # How the last command ended, while its screen is shown.
        self.status: int | None = None
        # Whether its command has rung the bell out of sight.
        self.rang = False
        # The latest run, which is kept after it ends.
        self.last_run: RunInfo | None = None
        self._error_watcher: ErrorWatcher | None = None
        self._agents: Sequence[str] = ()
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

    def compose(self) -> ComposeResult:
        yield from (self.launcher, self.terminal)

    def on_mount(self) -> None:
        self.session.changed.subscribe(self, lambda _: self._show_obstacle())
        self._show_obstacle()
        self.call_after_refresh(self._open)

    @work(group="launch")
    async def _open(self) -> None:
        if self.session.command:
            self.launch(self.session.command, ())
            return
        await self.preflight.check_sandbox()
        self._show_obstacle()
        if self.preflight.refused_workspace() and self.screen.is_active:
            await self.preflight.pick_workspace(self.app)

    def focus_first(self) -> None:
        if self.terminal.display:
            self.screen.set_focus(self.terminal)
        elif self.launcher.display:
            self.launcher.focus_first()

    # Starting and ending

    def run_again(self) -> None:
        self.launch(self._ran, self._agents)

    def launch(self, command: Sequence[str], agents: Sequence[str]) -> None:
        if not self.running:
            self.typing.expect_start()
            self._launch(command, agents)

    @work(group="launch", exclusive=True)
    async def _launch(self, command: Sequence[str], agents: Sequence[str]) -> None:
        try:
            await self._start(command, agents)
        finally:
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
        # -P: a module planted in the workspace must not be imported on the host.
        argv = [sys.executable, "-P", "-m", "enclave_tui", "run", *flags, "--", *command]
        self.last_run = self._error_watcher = tap = None
        if sandboxed:
            self._error_watcher = ErrorWatcher(self.terminal, self._runs, launch.settings, command)
            tap = self._error_watcher.feed
        self.terminal.start(argv, cwd=launch.selection.workspace, env=os.environ, tap=tap)
        self._take_focus()
        self.session.changed.publish(None)

    def _take_focus(self) -> None:
        # A key that is on its way to a card must not land in the terminal.
        is_answering = isinstance(focused := self.screen.focused, Answering) and focused.asked
        if not is_answering and all(node.display for node in self.ancestors_with_self):
            self.focus_first()

    def on_terminal_pane_exited(self, event: TerminalPane.Exited) -> None:
        self.session.live_settings, self.status = None, event.status
        self.session.changed.publish(None)
        if self._error_watcher:
            # A fault in it is no reason to end the other panes.
            self.run_worker(self._error_watcher.finish(self.last_run), exit_on_error=False)

    def on_terminal_pane_bell(self) -> None:
        self.app.bell()
        if not (self.display or self.rang):
            self.rang = True
            self.post_message(self.Changed())

    def show_launcher(self) -> None:
        self.launcher.display, self.terminal.display, self.status = True, False, None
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
            return Content()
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


async def confirm_ending(panes: Sequence[Pane], verb: str) -> bool:
    """Ask whether the commands that still run in these panes may be ended."""
    live = [pane for pane in panes if pane.running]
    if not live:
        return True
    body = f"{live[0].title} is still running. This ends it and all that it started."
    if len(live) > 1:
        rows = (f"  {p.title}  in {short_path(p.session.selection.workspace)}" for p in live)
        ending = "This ends them and all that they started."
        body = "\n".join([f"{len(live)} commands are still running. {ending}\n", *rows])
    dialog = ChoiceDialog(f"{verb}?", body, [Option("y", verb.lower()), Option("n", "stay")])
    return await live[0].app.push_screen_wait(dialog) == "y"
