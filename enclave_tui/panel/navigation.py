"""Opens and closes panes, and chooses which pane and which of its tabs the panel shows."""

import asyncio
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from textual import work
from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import Screen

from enclave_tui.panel.chrome import Chrome
from enclave_tui.panel.run import adoption
from enclave_tui.panel.run.interrupted import Interrupted
from enclave_tui.panel.run.leaving import confirm_ending
from enclave_tui.panel.run.pane import Pane
from enclave_tui.panel.run.tab import RunTab
from enclave_tui.panel.shared.runs import Runs
from enclave_tui.panel.shared.session import Session
from enclave_tui.panel.shared.tab import Tab
from enclave_tui.panel.tabs import TABS
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.settings.scopes import Selection
from enclave_tui.widgets.textual_internals import OrderlyApp, is_removed, wait_until_mounted

MAX_PANES = 32


class NavigatingApp(OrderlyApp):
    """The part of the app that holds the panes and their tabs."""

    def __init__(self, selection: Selection, command: Sequence[str]) -> None:
        super().__init__()
        self.runs = Runs(self)
        self._given = selection
        found = adoption.live_panes(selection.workspace)
        self._adopted = {pane.record.id for pane in found}
        first = None if command else adoption.first_to_show(found, selection.workspace)
        live = [(self._session_of(pane), pane) for pane in found]
        shown = live[found.index(first)][0] if first else Session(self, selection, command)
        self.run_tab = RunTab(shown, self.runs, live)
        self.chrome = Chrome(self, self.runs.changes, list(TABS))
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
        return self.chrome.tab_bar.active

    @property
    def main_screen(self) -> Screen[Any]:
        return self.screen_stack[0]

    def compose(self) -> ComposeResult:
        chrome = self.chrome
        yield from (chrome.header, chrome.tab_bar, self._tab_area, chrome.footer)

    def on_mount(self) -> None:
        self.show_status()
        self.call_after_refresh(self._watch_settings)

    def show_status(self) -> None:
        if self.is_running:
            zoomed = self.run_tab.zoomed and self.active_tab == "run"
            self.main_screen.set_class(zoomed, "zoomed")
            self.chrome.show(self.run_tab.pane, len(self.runs.waiting), zoomed=zoomed)

    @work(group="settings", exclusive=True)
    async def _watch_settings(self) -> None:
        """Watch the current pane's settings. Another pane's are read again when it is shown."""
        watcher = await asyncio.to_thread(import_module, "enclave_tui.panel.settings_watcher")
        await watcher.watch_settings(self.session)

    async def _show(self, pane: Pane, name: str) -> bool:
        """Show a pane's tab and focus it. Return False if the user has gone elsewhere meanwhile."""
        if is_removed(pane):
            return False
        self._turn_to(pane, name)
        return await self._focus_when_ready()

    def _turn_to(self, pane: Pane, name: str) -> None:
        """Change what is shown with no await, since keys, clicks and workers all come here."""
        self.main_screen.set_focus(None)
        if pane is not self.run_tab.pane:
            self.run_tab.show(pane)
            self._watch_settings()
        if name not in pane.tabs:
            pane.tabs[name] = TABS[name].load()(pane.session, self.runs)
            self._tab_area.mount(pane.tabs[name])
        self.chrome.tab_bar.active = name
        for child in self._tab_area.children:
            child.display = child is pane.tabs[name]
        self.show_status()

    async def _focus_when_ready(self) -> bool:
        pane, tab = self.run_tab.pane, self.tabs[self.active_tab]
        await wait_until_mounted(pane, tab)
        if is_shown := pane is self.run_tab.pane and tab.display:
            tab.focus_first()
        return is_shown

    # Tabs

    async def action_show_tab(self, name: str, section: str = "") -> None:
        if await self._show(self.run_tab.pane, name) and section:
            self.tabs[name].call_later(self.tabs[name].action_show_section, section)

    async def action_in_tab(self, action: str) -> None:
        """Run an action of the current tab, for a link in one of its widgets."""
        await self.run_action(action, self.tabs[self.active_tab])

    async def action_show_box(self, name: str) -> None:
        if self.active_tab == "run" or await self._show(self.run_tab.pane, "run"):
            self.run_tab.action_show_list(name)

    async def action_switch_focus(self, place: str) -> None:
        await self.action_show_box("blocked" if place == "blocked" else "queue")
        if place in ("pane", "launcher") and self.active_tab == "run":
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
        if await self._show(await self.run_tab.add_pane(Session(self, selection)), "run"):
            self.run_tab.focus_main()

    action_plus = action_new_pane

    def adopt_if_detached(self, run: RunInfo) -> None:
        """Give a pane to a run that `enclave run --detach` has started."""
        if run.first_id not in self._adopted:
            self._adopted.add(run.first_id)
            if pane := adoption.newly_detached(run):
                self.call_later(self._adopt, pane)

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
        pane = self.run_tab.panes[number % len(self.run_tab.panes)]
        if await self._show(pane, self.active_tab) and enter and self.active_tab == "run":
            self.run_tab.focus_main()

    async def action_next_pane(self, step: int) -> None:
        await self.action_show_pane(self.run_tab.panes.index(self.run_tab.pane) + step)

    def next_in_need(self) -> Pane | None:
        panes = self.run_tab.panes
        after = panes.index(self.run_tab.pane) + 1
        panes = panes[after:] + panes[:after]
        found = [pane for pane in panes if pane.needs_user] or [p for p in panes if p.has_finished]
        return found[0] if found else None

    async def action_next_in_need(self) -> None:
        pane = self.next_in_need()
        if pane and await self._show(pane, "run") and not pane.has_request:
            self.run_tab.focus_main()

    async def action_close_pane(self) -> None:
        """Close the current pane. With nothing to ask, it is gone before the next key acts."""
        pane = self.run_tab.pane
        if pane.running or any(tab.unsaved for tab in pane.tabs.values()):
            self._ask_and_close(pane)
        else:
            await self._close(pane)

    @work(group="dialog", exclusive=True)
    async def _ask_and_close(self, pane: Pane) -> None:
        if await self.confirm_leaving([pane]) and await confirm_ending(pane, "Close"):
            await self._close(pane)

    async def _close(self, pane: Pane) -> None:
        panes = self.run_tab.panes
        if pane in panes and len(panes) > 1:
            if pane is self.run_tab.pane:
                neighbour = panes[panes.index(pane) - 1] if pane is not panes[0] else panes[1]
                self._turn_to(neighbour, self.active_tab)
            self.run_tab.discard(pane)
            await self._focus_when_ready()

    async def confirm_leaving(self, panes: Sequence[Pane]) -> bool:
        """Ask about each unsaved edit of these panes, and return whether all are settled."""
        for pane in list(panes):
            for name, tab in list(pane.tabs.items()):
                if tab.unsaved and not (await self._show(pane, name) and await tab.confirm_leave()):
                    return False
        return True
