"""The panel: a header, the tabs and a footer around some panes and one queue."""

import asyncio
import signal
from collections.abc import Sequence
from importlib import import_module
from typing import Any, ClassVar

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Markdown

from enclave_tui.base.errors import EnclaveError
from enclave_tui.panel import app_keys, theme
from enclave_tui.panel.chrome import Chrome, feed_badge
from enclave_tui.panel.notifier import Notifier
from enclave_tui.panel.run import adoption
from enclave_tui.panel.run.interrupted import Interrupted
from enclave_tui.panel.run.key_guard import SlipGuard
from enclave_tui.panel.run.leaving import confirm_ending, settle_before_quitting
from enclave_tui.panel.run.pane import Pane
from enclave_tui.panel.run.tab import RunTab
from enclave_tui.panel.shared.input_delay import KeyDropped
from enclave_tui.panel.shared.notices import report
from enclave_tui.panel.shared.runs import Runs
from enclave_tui.panel.shared.session import Session
from enclave_tui.panel.shared.tab import Tab
from enclave_tui.panel.tabs import TABS
from enclave_tui.protocol import control_client as control
from enclave_tui.settings.scopes import Selection
from enclave_tui.widgets.dialogs import Modal, close_hint
from enclave_tui.widgets.keys import PANEL_KEY, panel_key_name
from enclave_tui.widgets.textual_internals import OrderlyApp

MAX_PANES = 32


class HelpScreen(Modal[None]):
    CLOSES_ON_OUTSIDE_CLICK = True
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark,f1", "dismiss")]
    DEFAULT_CSS = """
    HelpScreen {
        & > VerticalScroll {
            width: 84; max-width: 100%; height: auto; max-height: 100%;
            background: $surface; scrollbar-size-vertical: 1;
            border: round $primary; border-title-style: bold;
        }
        MarkdownHeader { margin: 1 0; }
        MarkdownTableContent { keyline: none; grid-gutter: 0 1; }
    }
    """

    def __init__(self, tab_help: str) -> None:
        super().__init__()
        self._text = tab_help + app_keys.HELP

    def compose(self) -> ComposeResult:
        with VerticalScroll() as box:
            box.border_title = "Help"
            box.border_subtitle = Content("↑↓ scroll · ") + close_hint("esc close")
            yield Markdown(self._text.replace("ctrl+]", panel_key_name(self)), open_links=False)


class PanelApp(OrderlyApp):
    TITLE = "enclave"
    AUTO_FOCUS = None
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = app_keys.BINDINGS
    CSS = """
    #tabs { height: 1fr; }
    .box {
        border: round $border-blurred;
        border-title-color: $text-muted; border-subtitle-color: $text-muted;
    }
    .box:focus, .box:focus-within {
        border: round $primary; border-title-color: $text-primary; border-title-style: bold;
    }
    StatusBar.host { background: $error 25%; }
    .zoomed StatusBar, .zoomed TabBar { display: none; }
    ToastRack { margin-bottom: 2; }
    Toast { width: 50; padding: 0 1; }
    """

    def __init__(self, selection: Selection, command: Sequence[str] = ()) -> None:
        super().__init__()
        self.register_theme(theme.ENCLAVE)
        self.register_theme(theme.ENCLAVE_LIGHT)
        saved = theme.saved_theme()
        self.theme = saved if saved in self.available_themes else theme.ENCLAVE.name
        self.animation_level = "none"
        self.runs = Runs(self)
        self._given = selection
        found = adoption.live_panes(selection.workspace)
        self._adopted = {pane.record.id for pane in found}
        first = None if command else adoption.first_to_show(found, selection.workspace)
        live = [(self._session_of(pane), pane) for pane in found]
        shown = live[found.index(first)][0] if first else Session(self, selection, command)
        self.run_tab = RunTab(shown, self.runs, live)
        self._hinted_key = self._panel_key
        self._chrome = Chrome(self, list(TABS))
        self._notifier, self._slips = Notifier(self), SlipGuard()
        self._tab_area = Container(self.run_tab, id="tabs")

    def _session_of(self, pane: adoption.LivePane) -> Session:
        return Session(self, adoption.selection_of(pane.record), pane.record.command)

    @property
    def session(self) -> Session:
        return self.run_tab.pane.session

    @property
    def tabs(self) -> dict[str, Tab]:
        """The tabs that have been opened for the current pane."""
        return self.run_tab.pane.tabs

    @property
    def active_tab(self) -> str:
        return self._chrome.tab_bar.active

    @property
    def _panel_key(self) -> str:
        return str(self.session.settings["panel.key"])

    @property
    def _main_screen(self) -> Screen[Any]:
        return self.screen_stack[0]

    def compose(self) -> ComposeResult:
        chrome = self._chrome
        yield from (chrome.header, chrome.tab_bar, self._tab_area, chrome.footer)

    def on_mount(self) -> None:
        self.runs.feed_changed.subscribe(self, self._on_feed_change, immediate=True)
        self.runs.changed.subscribe(self, self._on_run_event, immediate=True)
        self.app_resume_signal.subscribe(self, lambda _: self._chrome.attention.repeat_title())
        self._show_status()
        self._watch_runs()
        self.call_after_refresh(self._watch_settings)
        if not self.is_headless:
            # Not SIGHUP: with the terminal gone, an orderly exit can block on writing to it.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)

    def before_shutdown(self) -> None:
        self._chrome.attention.restore_title()

    async def on_event(self, event: events.Event) -> None:
        chosen = self._panel_key.replace("]", "right_square_bracket")
        if isinstance(event, events.Key) and not event.is_forwarded and event.key == chosen:
            event = events.Key(PANEL_KEY, None)
        if isinstance(event, events.Key | events.MouseDown) and not event.is_forwarded:
            self.run_tab.last_input.note(event)
            if isinstance(event, events.Key) and await self._holds_back(event):
                return
        await super().on_event(event)

    async def _holds_back(self, key: events.Key) -> bool:
        pane = self.run_tab.pane
        if action := self._slips.instead_of(key, in_pane=self.focused is pane.terminal):
            await self.run_action(action)
        elif self.focused is pane.terminal:
            pane.note_key(key)
        return bool(action) or pane.typing.holds_back(key)

    def on_answered(self) -> None:
        self._slips.note_answer()

    def on_key_dropped(self, event: KeyDropped) -> None:
        self.action_tell(event.reason)

    def action_tell(self, words: str) -> None:
        self._chrome.tell(words)

    def on_descendant_focus(self) -> None:
        self._show_status()

    def get_css_variables(self) -> dict[str, str]:
        return theme.made_legible(super().get_css_variables(), self.current_theme)

    def get_key_display(self, binding: Binding) -> str:
        spelled = {"escape": "esc", "enter": "enter", PANEL_KEY: self._panel_key}.get(binding.key)
        return (
            binding.key_display or spelled or super().get_key_display(binding).replace("^", "ctrl+")
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in app_keys.DISABLED_IN_DIALOGS and len(self.screen_stack) > 1:
            return False
        if action in ("next_pane", "close_pane"):
            return len(self.run_tab.panes) > 1
        if action == "next_in_need":
            return self._next_in_need() is not None
        if action in app_keys.UNKNOWN_CHARACTERS and self.focused:
            return not self.focused.check_consume_key(action, app_keys.UNKNOWN_CHARACTERS[action])
        return action != "switch_focus" or parameters == (self._other_side(),)

    def _other_side(self) -> str:
        pane, side, focused = self.run_tab.pane, self.run_tab.side, self.focused
        if self.runs.waiting and focused is not side.queue:
            return "panel" if focused is pane.terminal and pane.running else "queue"
        if self.active_tab == "run" and (focused is None or focused.parent is not side):
            if self.runs.feed.unseen:
                return "blocked"
            return "panel" if focused is pane.terminal and pane.running else ""
        return "pane" if pane.terminal.display else "launcher"

    # Runs and the header

    @work
    async def _watch_runs(self) -> None:
        try:
            await control.watch_runs(self.runs.apply)
        except (EnclaveError, OSError) as error:
            self.runs.apply(control.Refused(str(error)))

    @work(group="settings", exclusive=True)
    async def _watch_settings(self) -> None:
        """Watch the current pane's settings. Another pane's are read again when it is shown."""
        watcher = await asyncio.to_thread(import_module, "enclave_tui.panel.settings_watcher")
        await watcher.watch_settings(self.session)

    def _on_run_event(self, event: control.Event) -> None:
        self._notifier.follow(event)
        if isinstance(event, control.Logged | control.Updated):
            return
        if isinstance(event, control.RunAttached) and event.run.first_id not in self._adopted:
            self._adopted.add(event.run.first_id)
            if pane := adoption.newly_detached(event.run):
                self.call_later(self._adopt, pane)
        if isinstance(event, control.Asked):
            self.ring()
        if len(self.runs.waiting) < 2 and self.focused is not self.run_tab.pane.terminal:
            self._main_screen.refresh_bindings()
        self._show_status()

    def ring(self) -> None:
        self._chrome.attention.ring()

    def _on_feed_change(self, _: None) -> None:
        badge = feed_badge(*self.runs.feed.unseen_counts)
        if bool(badge) != bool(self._chrome.tab_bar.alert):
            self._main_screen.refresh_bindings()
        if badge != self._chrome.tab_bar.alert:
            self._chrome.tab_bar.alert = badge
            if self.run_tab.zoomed:
                self._show_status()

    def on_pane_changed(self) -> None:
        if self._hinted_key != self._panel_key:
            self._hinted_key = self._panel_key
            self._main_screen.refresh_bindings()
            self.run_tab.side.show_keys()
        elif self.is_running and self.focused is not self.run_tab.pane.terminal:
            self._main_screen.refresh_bindings()
        self._show_status()

    def _show_status(self) -> None:
        if self.is_running:
            zoomed = self.run_tab.zoomed and self.active_tab == "run"
            self._main_screen.set_class(zoomed, "zoomed")
            self._chrome.show(self.run_tab.pane, len(self.runs.waiting), zoomed=zoomed)

    # Tabs

    async def action_show_tab(self, name: str, section: str = "") -> None:
        if name not in self.tabs:
            tab = self.tabs[name] = TABS[name].load()(self.session, self.runs)
            for other in self._tab_area.children:
                other.display = False
            await self._tab_area.mount(tab)
        self._main_screen.set_focus(None)
        for child in self._tab_area.children:
            child.display = child is self.tabs[name]
        self._chrome.tab_bar.active = name
        self._show_status()
        self.tabs[name].focus_first()
        if section:
            self.tabs[name].call_later(self.tabs[name].action_show_section, section)

    async def action_in_tab(self, action: str) -> None:
        """Run an action of the current tab, for a link in one of its widgets."""
        await self.run_action(action, self.tabs[self.active_tab])

    async def action_show_box(self, name: str) -> None:
        if self.active_tab != "run":
            await self.action_show_tab("run")
        self.run_tab.side.focus_box(getattr(self.run_tab.side, name))

    async def action_switch_focus(self, place: str) -> None:
        await self.action_show_box("blocked" if place == "blocked" else "queue")
        if place in ("pane", "launcher"):
            self.run_tab.focus_main()

    # Panes

    async def action_new_pane(self) -> None:
        """Open a pane in this folder with the panel's flags, so no consent to the host is kept."""
        if len(self.run_tab.panes) >= MAX_PANES:
            self.notify(f"A panel holds {MAX_PANES} panes. Close one with X.", severity="warning")
            return
        selection = self._given
        if (workspace := self.session.selection.workspace) != selection.workspace:
            selection = selection._replace(workspace=workspace, ignore_untrusted=False)
        await self.run_tab.add_pane(Session(self, selection))
        self._chrome.tab_bar.active = "run"
        await self.action_show_pane(-1, enter=True)

    action_plus = action_new_pane

    async def _adopt(self, live: adoption.LivePane) -> None:
        pane = await self.run_tab.add_pane(self._session_of(live), live)
        # The command that started it may still be attached, to see whether it fails.
        pane.attach(take=True)

    async def on_interrupted_chosen(self, event: Interrupted.Chosen) -> None:
        for number, record in enumerate(event.records):
            selection = adoption.selection_of(record)
            pane = self.run_tab.pane
            if number:
                pane = await self.run_tab.add_pane(Session(self, selection))
            pane.resume(record)

    async def action_show_pane(self, number: int, enter: bool = False) -> None:
        await self._go_to(self.run_tab.panes[number % len(self.run_tab.panes)])
        if enter and self.active_tab == "run":
            self.run_tab.focus_main()

    async def action_next_pane(self, step: int) -> None:
        await self.action_show_pane(self.run_tab.panes.index(self.run_tab.pane) + step)

    def _next_in_need(self) -> Pane | None:
        panes = self.run_tab.panes
        after = panes.index(self.run_tab.pane) + 1
        panes = panes[after:] + panes[:after]
        found = [pane for pane in panes if pane.needs_user] or [p for p in panes if p.has_finished]
        return found[0] if found else None

    async def action_next_in_need(self) -> None:
        if pane := self._next_in_need():
            self._chrome.tab_bar.active = "run"
            await self._go_to(pane)
            if not any(asked.run.pid == pane.terminal.pid for asked in self.runs.waiting.values()):
                self.run_tab.focus_main()

    async def _go_to(self, pane: Pane) -> None:
        self._main_screen.set_focus(None)
        self.run_tab.show(pane)
        self._watch_settings()
        await self.action_show_tab(self.active_tab)

    @work(group="dialog", exclusive=True)
    async def action_close_pane(self) -> None:
        panes, pane = self.run_tab.panes, self.run_tab.pane
        if await self._confirm_leaving([pane]) and await confirm_ending(pane, "Close"):
            await self._go_to(panes[panes.index(pane) - 1] if pane is not panes[0] else panes[1])
            self.run_tab.discard(pane)

    # Dialogs

    async def action_palette(self) -> None:
        from enclave_tui.panel.palette import Command, Palette, commands

        def run(command: Command | None) -> None:
            if command:
                self.call_later(self.run_action, command.action, command.node)

        await self.push_screen(Palette(list(commands(self))), run)

    action_slash = action_palette

    @work(group="dialog", exclusive=True)
    async def action_suggest_settings(self) -> None:
        from enclave_tui.panel.shared.suggestion_screen import suggest_settings

        row = self.run_tab.side.blocked.item
        if run := row.run if row else self.run_tab.pane.last_run:
            await suggest_settings(self, self.session, run.workspace, run.id)

    async def action_help(self) -> None:

        await self.push_screen(HelpScreen(self.tabs[self.active_tab].help_text()))

    def action_use_theme(self, name: str) -> None:
        self.theme = name
        try:
            theme.save_theme(name)
        except (EnclaveError, OSError) as error:
            report(self, error, "The theme wasn't saved", "information")

    @work(group="dialog", exclusive=True)
    async def action_switch_preset(self) -> None:
        from enclave_tui.panel.shared.preset_switch import switch_preset

        await switch_preset(self, self.session)

    @work(group="dialog", exclusive=True)
    async def action_review_trust(self) -> None:
        from enclave_tui.panel.shared.trust_screen import review_trust

        await review_trust(self, self.session)

    @work(group="dialog", exclusive=True)
    async def action_change_workspace(self) -> None:
        from enclave_tui.panel.shared.folder_picker import FolderPicker

        if self.run_tab.pane.running:
            self.notify(
                "End this pane's command first, or open another pane with +.", severity="warning"
            )
            return
        folder = await self.push_screen_wait(FolderPicker(self.session.selection.workspace))
        if folder and await self._confirm_leaving([pane := self.run_tab.pane]):
            pane.preflight.move_to(folder)
            pane.show_launcher()

    def action_help_quit(self) -> None:
        """Say how to quit on ctrl+c, which may well have been meant for the command."""
        if len(self.screen_stack) == 1:
            self.notify("To quit, press q. A pane takes ctrl+c itself.", timeout=2)

    async def action_quit(self) -> None:
        self._quit()

    @work(group="dialog", exclusive=True)
    async def _quit(self) -> None:
        panes = self.run_tab.panes
        if await self._confirm_leaving(panes) and await settle_before_quitting(panes):
            self.exit()

    async def _confirm_leaving(self, panes: Sequence[Pane]) -> bool:
        for pane in panes:
            for name, tab in pane.tabs.items():
                if tab.unsaved:
                    self._chrome.tab_bar.active = name
                    await self._go_to(pane)
                    if not await tab.confirm_leave():
                        return False
        return True
