"""The Run tab: the current pane, beside what waits, what was blocked and the network."""

from collections import Counter
from collections.abc import Sequence
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content

from enclave_tui.panel.run import pane_strip
from enclave_tui.panel.run.adoption import LivePane
from enclave_tui.panel.run.leaving import confirm_ending
from enclave_tui.panel.run.pane import Pane
from enclave_tui.panel.run.side import Side
from enclave_tui.panel.run.steady_list import SteadyList
from enclave_tui.panel.shared.input_delay import LastInput
from enclave_tui.panel.shared.runs import Runs
from enclave_tui.panel.shared.session import Session
from enclave_tui.panel.shared.tab import Tab
from enclave_tui.protocol import control_client as control
from enclave_tui.widgets.keys import clickable, in_order, key_hint, pressable
from enclave_tui.widgets.textual_internals import set_titles

_HELP = {
    "panes": """
## Panes

A pane runs an agent, a shell or any command in a sandbox. What it asks for, and what was blocked,
comes to this panel for you to allow. A running pane takes every key but `ctrl+]` and `F12`, which
lead out of it and back.

Each pane has its own folder and preset, and runs on out of sight. In the strip above it, `●` counts
its waiting requests. Panes outlive the panel, and the next one shows them again.

| Key | Does |
|---|---|
| `z` | Zoom it |
| `x` | Stop its command |
| `r` `n` | Once the command has ended: run it again, or go back to the launcher |
| `f` | In the launcher: choose the folder |
| `w` | In the launcher: choose a git worktree, so that agents stay out of each other's way |
| `T` | In the launcher: trace the run, to list even refusals that a program hides |
| `S` | In the launcher: let your shell read its start-up files |
| `esc` | Go back to it |
""",
    "queue": """
## Answering a request

| Key | Does |
|---|---|
| `a` | Allow it once |
| `s` | Allow it for the rest of that run |
| `A` | Allow it always, in that project |
| `d` | Deny it |
| `D` | Deny it with a message that the command prints |
| `w` | Widen `s` and `A` to a host's `*.domain`, or to a command's first words |
| `enter` | See all of it |
| `↑` `↓` | Select another |

These keys wake a moment after a card appears. On a card, `↳` continues the word above, `␣` is a
space and `↵` ends a line.
""",
    "blocked": """
## Blocked: `b`

What a sandbox refused, with warnings and denied requests. The list holds still while you are in it.

| Key | Does |
|---|---|
| `a` | Allow the folder or host shown, for the rest of that run |
| `A` | Allow it always, in that project. This works after the run has ended |
| `enter` | See all of the row |
| `h` | Show or hide harmless noise |
| `g` | Suggest the settings that would have let that run through |
""",
    "network": """
## Network: `N`

Hosts contacted, and ports that listen inside. `p` publishes the selected port on this machine's
localhost, or withdraws it.
""",
}
# A border's corners, and the line and the space beside each.
_TITLE_MARGIN = 6


class RunTab(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        in_order("r", "again", "run again", "Run the command again"),
        in_order("r", "take", "show it here", "Show the pane in this panel"),
        in_order("n", "launcher", "launcher", "Back to the launcher"),
        Binding("b", "show_list('blocked')", "blocked", priority=True, system=True),
        Binding("N", "show_list('network')", show=False, priority=True),
        in_order("z", "zoom", "zoom", "Zoom the pane in or out"),
        Binding("x", "stop", "stop", tooltip="Stop the command"),
        in_order("T", "trace", tooltip="Trace the next run, or stop tracing it"),
        in_order("S", "start_up_files", tooltip="Show your shell its start-up files, or stop"),
        in_order("f", "folder"),
        in_order("w", "worktree", tooltip="Run in a git worktree of its own"),
        Binding("c", "check_again", "check again", tooltip="Check for a sandbox again"),
        Binding("H", "run_on_host", "run on host", tooltip="Run on the host, with no sandbox"),
        Binding("escape", "back", show=False),
    ]
    DEFAULT_CSS = """
    RunTab {
        layout: horizontal; layers: main above;
        #main {
            width: 1fr; layer: main; border: round $border-blurred;
            border-title-color: $text-muted; border-subtitle-color: $text-muted;
        }
        #main:focus-within {
            border: round $primary; border-title-color: $text-primary; border-title-style: bold;
        }
        #main.host { border: round $error; }
        Side { layer: main; }
        Side.floating { layer: above; }
        &.zoomed #main, &.zoomed #main.host, &.zoomed #main:focus-within { border: none; }
    }
    """

    def __init__(
        self, session: Session, runs: Runs, live: Sequence[tuple[Session, LivePane]] = ()
    ) -> None:
        """Show the pane of `session`: one of the live ones, or else a new one after them."""
        super().__init__(session, runs)
        self.panes = [Pane(own, runs, self, pane) for own, pane in live]
        if all(own is not session for own, _ in live):
            self.panes.append(Pane(session, runs, self))
        self.pane = next(pane for pane in self.panes if pane.session is session)
        for pane in self.panes:
            pane.display = pane is self.pane
        self.last_input = LastInput()
        self.side = Side(runs, self.last_input, lambda: self.session.selection.workspace)
        self.zoomed = False
        self._main = Container(*self.panes, id="main")

    def compose(self) -> ComposeResult:
        yield from (self._main, self.side)

    def help_text(self) -> str:
        """Return the help, starting with the part that is in use."""
        focused = self.screen.focused
        first = "queue" if self.runs.waiting else "panes"
        if isinstance(focused, SteadyList):
            first = focused.NAME
        return "".join(_HELP[name] for name in dict.fromkeys([first, *_HELP]))

    def on_mount(self) -> None:
        self.runs.changed.subscribe(self, self._on_run_event, immediate=True)
        self.runs.feed_changed.subscribe(self, lambda _: self._show_bottom_line(), immediate=True)
        self.on_resize()
        self.focus_main()

    def _on_run_event(self, event: control.Event) -> None:
        if isinstance(event, control.RunAttached):
            for pane in self.panes:
                if pane.terminal.pid == event.run.pid:
                    pane.last_run = event.run
        if isinstance(event, control.RunDetached):
            self._suggest_worktree()
        if isinstance(event, control.Asked | control.Settled | control.RunAttached):
            self._show_titles()
        elif isinstance(event, control.Updated) and event.topic == "ports":
            self._show_bottom_line()

    # Panes

    async def add_pane(self, session: Session, live: LivePane | None = None) -> Pane:
        pane = Pane(session, self.runs, self, live)
        pane.display = False
        pane.terminal.keep_clear_of(*self.pane.terminal.covered)
        self.panes.append(pane)
        await self._main.mount(pane)
        return pane

    def show(self, pane: Pane) -> None:
        self.pane, self.session, pane.rang = pane, pane.session, False
        for each in self.panes:
            each.display = each is pane
        self.side.turn_to(pane.terminal.pid)
        self.on_pane_changed()

    def discard(self, pane: Pane) -> None:
        """Remove a pane other than the current one, and hang up on its command."""
        pane.terminal.stop()
        self.panes.remove(pane)
        self._show_titles()
        for widget in (pane, *pane.tabs.values()):
            if widget is not self:
                widget.remove()

    def on_pane_changed(self) -> None:
        if self.zoomed and not self.pane.running:
            self._set_zoom(False)
        self._show_titles()
        self.refresh_bindings()

    def labels(self) -> list[pane_strip.Label]:
        waiting = Counter(asked.run.pid for asked in self.runs.waiting.values())
        return [
            pane_strip.Label(
                pane.title,
                pane.session.selection.workspace,
                waiting[pane.terminal.pid or 0],
                pane.rang,
                pane.on_host,
                pane.status,
                "finished" if pane.has_finished else pane.state,
            )
            for pane in self.panes
        ]

    def _show_titles(self) -> None:
        self._suggest_worktree()
        room = self.app.size.width - self.side.columns_taken - _TITLE_MARGIN
        title = pane_strip.strip(self.labels(), self.panes.index(self.pane), room)
        set_titles(self._main, title=title)
        self._main.set_class(self.pane.on_host, "host")
        self._show_bottom_line()

    def _show_bottom_line(self) -> None:
        """Show the exit status in the bottom border, and news from lists that are hidden."""
        ending, news = self.pane.ending(), Content()
        if self.pane.running and self.screen.focused is self.side.queue:
            # An empty floating queue is invisible, so nothing else shows where keys go.
            ending = clickable(key_hint("esc", "to type here"), "app.switch_focus('pane')")
        if self.side.floating and not self.side.has_list_in_front:
            room = self.app.size.width - _TITLE_MARGIN - (ending.cell_length + 3 if ending else 0)
            news = self.side.blocked.news(room) or self.side.network.news()
        if self.pane.status is not None and not news:
            keys = [("r", "run again"), ("n", "launcher")]
            ending += Content(" · ") + pressable(keys, " · ")
        elif self.pane.is_elsewhere:
            ending += Content(" · ") + pressable([("r", "show it here")], " · ")
        set_titles(self._main, subtitle=Content(" · ").join(filter(None, (news, ending))))

    # Layout and focus

    def on_resize(self) -> None:
        rows = self.app.size.height - (1 if self.zoomed else 3)
        self.side.fit(self.app.size.width, rows, zoomed=self.zoomed)
        self._show_titles()

    def on_descendant_focus(self) -> None:
        if (focused := self.screen.focused) and self in focused.ancestors:
            self.side.bring_forward(focused)
            self._show_titles()

    def on_side_covers(self, event: Side.Covers) -> None:
        for pane in self.panes:
            pane.terminal.keep_clear_of(event.rows, event.from_column)

    def focus_first(self) -> None:
        """Focus the launcher or the Waiting box. A live terminal would swallow the next key."""
        if self.pane.running or self.runs.waiting:
            self.side.focus_box(self.side.queue)
        else:
            self.focus_main()

    def focus_main(self) -> None:
        self.side.bring_forward(self.pane)
        self.pane.focus_first()

    action_back = focus_main

    def action_show_list(self, name: str) -> None:
        self.side.focus_box(getattr(self.side, name))

    def action_zoom(self) -> None:
        self._set_zoom(not self.zoomed)
        if not self.runs.waiting:
            self.focus_main()

    def _set_zoom(self, zoomed: bool) -> None:
        self.zoomed = zoomed
        self.set_class(zoomed, "zoomed")
        self.on_resize()
        self.post_message(Pane.Changed())

    # The current pane's keys

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "show_list":
            return not getattr(self.side, str(parameters[0])).is_in_use
        pane = self.pane
        running, shown = pane.running, pane.terminal.display
        stuck = not shown and pane.preflight.lacks_sandbox()
        usable = {
            "again": shown and not running and not pane.is_elsewhere,
            "take": shown and pane.is_elsewhere,
            "launcher": shown and not running,
            "zoom": running,
            "stop": running,
            "trace": not shown,
            "start_up_files": not shown and self.pane.launcher.offers_files(self.session),
            "folder": not shown,
            "worktree": not shown and self._is_in_launcher(),
            "check_again": stuck,
            "run_on_host": stuck,
        }
        return usable.get(action, True)

    def _is_in_launcher(self) -> bool:
        """Tell whether `w` is the launcher's. On a card it widens a grant."""
        focused = self.screen.focused
        is_beside = focused is not None and self.side in focused.ancestors
        return not is_beside and self.pane.launcher.offers_worktree(self.session)

    def action_worktree(self) -> None:
        self.ask(self._choose_worktree, self.pane)

    async def _choose_worktree(self, pane: Pane) -> None:
        from enclave_tui.panel.run.worktree_choice import choose_worktree

        if folder := await choose_worktree(self.app, pane.session.selection):
            pane.preflight.move_to(folder)

    def _suggest_worktree(self) -> None:
        pane, workspace = self.pane, self.session.selection.workspace
        others = (run for run in self.runs.live.values() if run.pid != pane.terminal.pid)
        is_shared = any(run.workspace == workspace for run in others)
        if is_shared != pane.launcher.is_shared and pane.launcher.is_mounted:
            pane.launcher.is_shared = is_shared
            pane.launcher.show_boundary(self.session)

    def action_again(self) -> None:
        self.pane.run_again()

    def action_take(self) -> None:
        self.pane.run_again()

    def action_launcher(self) -> None:
        self.pane.show_launcher()

    def action_start_up_files(self) -> None:
        self.pane.launcher.toggle_start_up_files(self.session)

    def action_trace(self) -> None:
        self.pane.launcher.toggle_trace(self.session)

    async def action_folder(self) -> None:
        await self.app.run_action("change_workspace")

    def action_check_again(self) -> None:
        self.pane.check_again()

    def action_run_on_host(self) -> None:
        self.pane.run_on_host()

    @work(group="stop", exclusive=True)
    async def action_stop(self) -> None:
        if await confirm_ending(pane := self.pane, "Stop"):
            pane.terminal.stop()
