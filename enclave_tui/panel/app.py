"""The panel's app: it routes the keys, follows the runs and opens the dialogs."""

import signal
from collections.abc import Sequence
from typing import ClassVar

from textual import events, work
from textual.binding import Binding, BindingType

from enclave_tui.base.errors import EnclaveError
from enclave_tui.panel import app_keys, theme
from enclave_tui.panel.chrome import feed_badge
from enclave_tui.panel.navigation import NavigatingApp
from enclave_tui.panel.notifier import Notifier
from enclave_tui.panel.run.key_guard import SlipGuard
from enclave_tui.panel.run.leaving import settle_before_quitting
from enclave_tui.panel.shared.input_delay import KeyDropped
from enclave_tui.panel.shared.notices import report
from enclave_tui.protocol import control_client as control
from enclave_tui.settings.scopes import Selection
from enclave_tui.widgets.keys import PANEL_KEY
from enclave_tui.widgets.signals import call_on_signal


class PanelApp(NavigatingApp):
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
        super().__init__(selection, command)
        self.register_theme(theme.ENCLAVE)
        self.register_theme(theme.ENCLAVE_LIGHT)
        saved = theme.saved_theme()
        self.theme = saved if saved in self.available_themes else theme.ENCLAVE.name
        self.animation_level = "none"
        self._hinted_key = self._panel_key
        self._notifier, self._slips = Notifier(self), SlipGuard()

    @property
    def _panel_key(self) -> str:
        return str(self.session.settings["panel.key"])

    def on_mount(self) -> None:
        self.runs.feed_changed.subscribe(self, self._on_feed_change, immediate=True)
        self.runs.changed.subscribe(self, self._on_run_event, immediate=True)
        self.app_resume_signal.subscribe(self, lambda _: self.chrome.attention.repeat_title())
        self._watch_runs()
        if not self.is_headless:
            # Not SIGHUP: with the terminal gone, an orderly exit can block on writing to it.
            call_on_signal(signal.SIGTERM, self.exit)

    def before_shutdown(self) -> None:
        self.chrome.attention.restore_title()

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
        self.chrome.tell(words)

    def on_descendant_focus(self) -> None:
        self.show_status()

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
            return self.next_in_need() is not None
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

    def _on_run_event(self, event: control.Event) -> None:
        self._notifier.follow(event)
        if isinstance(event, control.Logged | control.Updated):
            return
        if isinstance(event, control.RunAttached):
            self.adopt_if_detached(event.run)
        if isinstance(event, control.Asked):
            self.ring()
        if len(self.runs.waiting) < 2 and self.focused is not self.run_tab.pane.terminal:
            self.main_screen.refresh_bindings()
        self.show_status()

    def ring(self) -> None:
        self.chrome.attention.ring()

    def _on_feed_change(self, _: None) -> None:
        badge = feed_badge(*self.runs.feed.unseen_counts)
        if bool(badge) != bool(self.chrome.tab_bar.alert):
            self.main_screen.refresh_bindings()
        if badge != self.chrome.tab_bar.alert:
            self.chrome.tab_bar.alert = badge
            if self.run_tab.zoomed:
                self.show_status()

    def on_pane_changed(self) -> None:
        if self._hinted_key != self._panel_key:
            self._hinted_key = self._panel_key
            self.main_screen.refresh_bindings()
            self.run_tab.side.show_keys()
        elif self.is_running and self.focused is not self.run_tab.pane.terminal:
            self.main_screen.refresh_bindings()
        self.show_status()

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
        from enclave_tui.panel.help_screen import HelpScreen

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

        if (pane := self.run_tab.pane).running:
            self.notify(
                "End this pane's command first, or open another pane with +.", severity="warning"
            )
            return
        folder = await self.push_screen_wait(FolderPicker(self.session.selection.workspace))
        if folder and await self.confirm_leaving([pane]):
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
        if await self.confirm_leaving(panes) and await settle_before_quitting(panes):
            self.exit()
