"""The Activity tab: live and past runs, their log, and the remembered answers."""

import asyncio
from typing import Any, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.content import Content
from textual.timer import Timer
from textual.widgets import Static

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import visible
from enclave_tui.base.workspaces import workspace_name
from enclave_tui.decision.kinds import KINDS
from enclave_tui.panel.activity import text
from enclave_tui.panel.activity.log import History, LogBox
from enclave_tui.panel.shared.notices import report
from enclave_tui.panel.shared.runs import Runs
from enclave_tui.panel.shared.session import Session
from enclave_tui.panel.shared.tab import Tab
from enclave_tui.protocol import control_client as control
from enclave_tui.protocol.log_reading import RunSummary
from enclave_tui.widgets.cursor_list import LineList
from enclave_tui.widgets.dialogs import ChoiceDialog, InfoDialog, Option
from enclave_tui.widgets.keys import in_order
from enclave_tui.widgets.textual_internals import UnskippedTimers

# Grants made by a script, and runs too short to be noticed, send no event.
_REREAD_SECONDS = 2
_BATCH_SECONDS = 0.25
_WIDE_COLUMNS, _TALL_ROWS = 130, 32
# What fits in a dialog and in the box under the log.
_DIALOG_COLUMNS, _BOX_CHARACTERS = 69, 400


class ActivityTab(UnskippedTimers, Tab):
    HELP = """
## Activity

**Runs** are this workspace's, live and past, and your live ones elsewhere. The **log** shows the
run that is selected, newest first. **Grants** are the answers that are remembered.

| Key | Does |
|---|---|
| `tab` | Go to the next box |
| `enter` | See all of an event, a run or a grant |
| `f` | Filter the log. `esc` clears the filter |
| `s` | Suggest the settings that would have let the run through |
| `x` | Revoke the selected grant |
| `home` | Go back to the newest event, and follow again |

A filter's words must all occur. `by:user`, `event:denied`, `kind:network` and `run:3fa9` ask of one
column, and `!word` excludes.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "details", "details", tooltip="See all of what is selected"),
        in_order("x,delete", "revoke", "revoke", "Revoke the selected grant"),
        in_order("f", "filter", "filter", "Filter the log"),
        in_order("escape", "clear_filter", "clear", "Clear the log's filter"),
        in_order("s", "suggest", "suggest", "Suggest settings from this run's refusals"),
        Binding("down", "leave_filter", show=False),
        Binding("tab", "next_box(1)", "next box", system=True, priority=True),
        Binding("shift+tab", "next_box(-1)", show=False, system=True, priority=True),
    ]
    DEFAULT_CSS = """
    ActivityTab {
        #lists { layout: horizontal; height: 30%; min-height: 4; max-height: 12; }
        #lists > LineList { width: 1fr; height: 1fr; }
        LogBox { height: 1fr; }
        #facts { display: none; height: 11; padding: 0 1; text-wrap: nowrap; }
        &.tall #facts { display: block; }
        &.wide { layout: horizontal; }
        &.wide #lists { layout: vertical; width: 30%; height: 1fr; max-height: 100%; }
    }
    """

    def __init__(self, session: Session, runs: Runs) -> None:
        super().__init__(session, runs)
        # None stands for the row "All runs".
        self._run_list: LineList[RunSummary | None] = LineList(
            lambda run: text.run_line(run, session.selection.workspace), "Runs", "None yet."
        )
        self._run_list.keeps_cursor = True
        self._grants = LineList(text.grant_line, "Grants", "None. Answering s or A makes one.")
        self._log_box = LogBox()
        self._facts = Static(id="facts", classes="box", markup=False)
        self._history = History()
        # The workspace of every run that was seen live.
        self._seen: dict[str, str] = {}
        self._shown_run = ""
        # A flood is read a few times a second, not event by event.
        self._log_batch: Timer | None = None
        self._shown_facts: object = None
        self._usable_keys: list[bool] = []
        self._log_is_due, self._grants_are_due = asyncio.Event(), asyncio.Event()
        # After mounting, this would style every widget a second time.
        self._lay_out()

    def compose(self) -> ComposeResult:
        yield Container(self._run_list, self._grants, id="lists")
        yield Vertical(self._log_box, self._facts)

    def on_mount(self) -> None:
        self._log_box.border_title, self._facts.border_title = "Log", "Detail"
        self.runs.changed.subscribe(self, self._on_run_event, immediate=True)
        self.session.changed.subscribe(self, lambda _: self._reread())
        self._clock = self.set_interval(_REREAD_SECONDS, self._reread)
        self._follow_log()
        self._follow_grants()

    def on_show(self) -> None:
        self._clock.resume()

    def on_hide(self) -> None:
        self._clock.pause()

    def on_resize(self) -> None:
        self._lay_out()
        self.call_after_refresh(self._describe_selection)

    def _lay_out(self) -> None:
        columns, rows = self.app.size
        self.set_class(columns >= _WIDE_COLUMNS, "wide")
        self.set_class(rows >= _TALL_ROWS, "tall")

    def focus_first(self) -> None:
        self.screen.set_focus(self._log_box.list)
        self._reread()

    # Reading

    def _reread(self) -> None:
        self._log_is_due.set()
        self._grants_are_due.set()

    def _on_run_event(self, event: control.Event) -> None:
        if isinstance(event, control.RunAttached):
            self._seen[event.run.id] = event.run.workspace
        if isinstance(event, control.Logged) and event.entry.by != "user":
            self._log_batch = self._log_batch or self.set_timer(_BATCH_SECONDS, self._end_batch)
        elif isinstance(event, control.Logged | control.RunAttached | control.RunDetached):
            self._reread()

    def _end_batch(self) -> None:
        self._log_batch = None
        self._log_is_due.set()

    @work
    async def _follow_log(self) -> None:
        while await self._log_is_due.wait():
            self._log_is_due.clear()
            if self.display:
                try:
                    await self._read_log()
                except OSError as error:
                    self._log_box.border_subtitle = _problem(error)

    async def _read_log(self) -> None:
        self._seen |= {run.id: run.workspace for run in self.runs.live.values()}
        workspace, chosen = self.session.selection.workspace, self._chosen_run
        reading = await asyncio.to_thread(self._history.read, workspace, dict(self._seen), chosen)
        runs = [None, *reading.runs] if reading.runs else []
        if runs != self._run_list.items:
            ids = [run.id if run else "" for run in runs]
            cursor = ids.index(self._chosen_run) if self._chosen_run in ids else 0
            self._run_list.show(runs, cursor=cursor)
        rewind, self._shown_run = chosen != self._shown_run, chosen
        self._log_box.border_title = f"Log of run {visible(chosen)}" if chosen else "Log"
        await self._log_box.take(
            reading.lines, reading.note, on_top=reading.continues, rewind=rewind
        )

    @property
    def _chosen_run(self) -> str:
        run = self._run_list.current
        return run.id if run else ""

    @work
    async def _follow_grants(self) -> None:
        while await self._grants_are_due.wait():
            self._grants_are_due.clear()
            if self.display:
                try:
                    await self._read_grants()
                    self._grants.border_subtitle = None
                except (EnclaveError, OSError) as error:
                    self._grants.border_subtitle = _problem(error)
            await asyncio.sleep(_BATCH_SECONDS)

    async def _read_grants(self) -> None:
        live = [run.workspace for run in self.runs.live.values()]
        places = dict.fromkeys([self.session.selection.workspace, *live])
        found = [(place, grant) for place in places for grant in await control.list_grants(place)]
        # A project's worktrees share its grants.
        found = list({grant.id: (place, grant) for place, grant in found}.values())
        known = {grant.id: grant for grant in self._grants.items}
        # The summary of a huge command takes a while.
        granted = await asyncio.to_thread(
            lambda: [
                known.get(g.id) or text.Granted(place, g.id, g.scope, g.kind, g.summary, g.created)
                for place, g in found
            ]
        )
        if granted != self._grants.items:
            self._grants.show(granted)
            self._describe_selection()

    # The selection

    def on_cursor_list_moved(self) -> None:
        if self._chosen_run != self._shown_run:
            self._log_is_due.set()
        self._describe_selection()

    def _selected_facts(self) -> list[text.Detail]:
        if self.screen.focused is self._grants:
            return text.grant_facts(grant) if (grant := self._grants.current) else []
        if self.screen.focused is self._run_list:
            return text.run_facts(run) if (run := self._run_list.current) else []
        line = self._log_box.list.current
        return text.entry_facts(text.entry_of(line)) if line else []

    def _describe_selection(self) -> None:
        facts, width = self._selected_facts(), self._facts.size.width
        if self.has_class("tall") and (facts, width) != self._shown_facts:
            self._shown_facts = facts, width
            self._facts.update(text.facts_text(facts, width, _BOX_CHARACTERS), layout=False)
        usable = [self.check_action(action, ()) for action in ("details", "revoke", "suggest")]
        if usable != self._usable_keys:
            self._usable_keys = usable
            self.refresh_bindings()

    on_descendant_focus = _describe_selection

    def _run_in_view(self) -> RunSummary | None:
        """Return the selected run, or else that of the selected event."""
        line = self._log_box.list.current
        run_id = self._chosen_run or (text.entry_of(line).run if line else "")
        return next((run for run in self._run_list.items if run and run.id == run_id), None)

    # Actions

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        focused, typing = self.screen.focused, self.screen.focused is self._log_box.input
        if action == "details":
            return isinstance(focused, LineList) and focused.current is not None
        if action == "revoke":
            grant = self._grants.current if focused is self._grants else None
            # A mount can't be taken back.
            return grant is not None and (
                grant.scope == "always" or not KINDS[grant.kind].irrevocable
            )
        if action == "suggest":
            return not typing and self._run_in_view() is not None
        return {
            "filter": not typing,
            "leave_filter": typing,
            "clear_filter": self._log_box.input.display,
        }.get(action, True)

    def action_next_box(self, step: int) -> None:
        boxes: list[Any] = [self._run_list, self._grants, self._log_box.list]
        if self.screen.focused not in boxes:
            self._log_box.leave_filter()
        else:
            self.screen.set_focus(boxes[(boxes.index(self.screen.focused) + step) % len(boxes)])

    def action_filter(self) -> None:
        self._log_box.open_filter()

    def action_leave_filter(self) -> None:
        self._log_box.leave_filter()

    def action_clear_filter(self) -> None:
        self._log_box.leave_filter(clear=True)
        self.refresh_bindings()

    def _in_a_dialog(self, facts: list[text.Detail]) -> Content:
        return text.facts_text(facts, min(_DIALOG_COLUMNS, self.app.size.width - 7))

    def action_details(self) -> None:
        if facts := self._selected_facts():
            self.app.push_screen(InfoDialog("Detail", self._in_a_dialog(facts)))

    on_cursor_list_chosen = action_details

    @work(group="dialog", exclusive=True)
    async def action_suggest(self) -> None:
        from enclave_tui.panel.shared.suggestion_screen import suggest_settings

        if run := self._run_in_view():
            await suggest_settings(self.app, self.session, run.workspace, run.id)

    @work(group="dialog", exclusive=True)
    async def action_revoke(self) -> None:
        if not (grant := self._grants.current):
            return
        effect = f"Runs in {workspace_name(grant.workspace)} will have to ask for it again."
        if KINDS[grant.kind].irrevocable:
            effect = "The next run won't have it. A live run keeps what it can write now."
        body = self._in_a_dialog(text.grant_facts(grant)) + f"\n\n{effect}"
        if await self.app.push_screen_wait(ChoiceDialog("Revoke?", body, [Option("y", "revoke")])):
            try:
                await control.revoke_grant(grant.workspace, grant.id)
            except (EnclaveError, OSError) as error:
                report(self.app, error, severity="warning")
            self._grants_are_due.set()


def _problem(error: Exception) -> Content:
    return Content.styled(visible(str(error)), "$text-error")
