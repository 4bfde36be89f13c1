"""The Doctor tab: the checks as they finish, and the selected one in full."""

import time
from contextlib import closing
from typing import ClassVar

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalScroll
from textual.content import Content
from textual.widgets import Static
from textual.worker import get_current_worker

from enclave_tui.doctor.check import MARKS, Check, Status, Topic, summary
from enclave_tui.panel.shared.runs import Runs
from enclave_tui.panel.shared.session import Session
from enclave_tui.panel.shared.tab import Tab
from enclave_tui.settings.scopes import Selection
from enclave_tui.widgets.cursor_list import RowList
from enclave_tui.widgets.keys import in_order

_STYLES: dict[Status, str] = {
    "ok": "$text-success",
    "info": "$text-muted",
    "warn": "bold $text-warning",
    "fail": "bold $text-error",
    "skip": "$text-muted",
}
_SIDE_BY_SIDE_COLUMNS = 130
# A list needs a row for its cursor.
_WAITING = Topic("Machine", "", "Checking…").found("info", "")


def _line(check: Check, width: int) -> Content:
    troubled = check.status in ("warn", "fail")
    return Content.assemble(
        (f"{MARKS[check.status]:<8}", _STYLES[check.status]),
        (f"{check.title:<24}  ", "$text-muted" if check.status == "skip" else ""),
        (check.detail.replace("\n", "  "), "" if troubled else "$text-muted"),
    ).truncate(width, ellipsis=True)


def _in_full(check: Check, gap: str) -> Content:
    parts = [Content(check.detail)]
    if check.fix:
        parts.append(Content.assemble(("Fix: ", "bold"), (check.fix, "$text-accent")))
    if check.about:
        parts.append(Content.styled(check.about, "$text-muted"))
    return Content(gap).join(parts)


class DoctorTab(Tab):
    HELP = """
## Doctor

It starts a real sandbox on throwaway files, and tries each action twice: on the host, where it
must work, and inside, where it must not. It also checks this machine and this workspace's
settings. `enclave doctor` prints the same.

| Key | Does |
|---|---|
| `r` | Check again |
| `n` | Go to the next failure or warning |
| `c` | Copy the selected row's fix |
| `t` | Test the judge, with two calls to its model |
| `tab` | Go to the details, to scroll them |
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        in_order("r", "check", "check again", "Run the doctor's checks again"),
        in_order("n", "next_problem", "next problem", "Go to the next failure or warning"),
        in_order("c", "copy_fix", "copy fix", "Copy the selected row's fix"),
        in_order("t", "check(True)", "test judge", "Have the judge rule on two commands"),
        Binding("tab", "app.focus_next", show=False, system=True),
    ]
    DEFAULT_CSS = """
    DoctorTab {
        & > Container { height: 1fr; }
        RowList { background: $background; }
        & > VerticalScroll {
            height: auto; min-height: 5; max-height: 10; padding: 0 1; scrollbar-size-vertical: 1;
        }
        &.wide { layout: horizontal; }
        &.wide > Container { width: 3fr; }
        &.wide > VerticalScroll { width: 2fr; height: 1fr; max-height: 100%; padding: 1 2; }
    }
    """

    def __init__(self, session: Session, runs: Runs) -> None:
        super().__init__(session, runs)
        self.checks: list[Check] = []
        self.checking = False
        self._checked_state: object = None
        # The row that the tab itself last chose. Once the user leaves it, the cursor is theirs.
        self._placed = 0
        # The user's row, to go back to when a new round of checks reaches it.
        self._return_to = ""
        self._list = RowList[Check](_line)
        self._list.items = [_WAITING]
        self._text = Static()
        self._box = Container(self._list, classes="box")
        self._details = VerticalScroll(self._text, classes="box")

    def compose(self) -> ComposeResult:
        yield from (self._box, self._details)

    def on_mount(self) -> None:
        self._box.border_title = "Checks"
        self.session.changed.subscribe(self, self._on_session_changed)

    def focus_first(self) -> None:
        self.screen.set_focus(self._list)
        if self._stale:
            self.action_check()

    def _on_session_changed(self, _: None) -> None:
        if self._stale and self.display:
            self.action_check()

    def _session_state(self) -> object:
        session = self.session
        settings = session.settings
        files = (settings.layers, settings.values, settings.profile_text, session.untrusted)
        return session.selection, files, str(session.problem)

    @property
    def _stale(self) -> bool:
        return self._checked_state != self._session_state()

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= _SIDE_BY_SIDE_COLUMNS, "wide")
        self._show_selected()

    @property
    def selected(self) -> Check | None:
        return self._list.row if self.checks else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "copy_fix":
            return bool(self.selected and self.selected.fix)
        if action == "next_problem":
            return any(index != self._list.cursor for index in self._rows_that("fail", "warn"))
        return action != "check" or not self.checking

    def action_check(self, test_judge: bool = False) -> None:
        if self.checking:
            return
        chosen = self.selected if self._list.cursor != self._placed else None
        self._return_to = "judge" if test_judge else chosen.id if chosen else ""
        self.checking, self._checked_state, self.checks = True, self._session_state(), []
        # No old result may pass for a new one.
        self._list.show([_WAITING.section, _WAITING], 0)
        self._placed = self._list.cursor
        self._box.border_title, self._box.border_subtitle = "Checking…", None
        self._examine(self.session.selection, test_judge)

    @work(thread=True)
    def _examine(self, selection: Selection, test_judge: bool) -> None:
        from enclave_tui.doctor.examination import examine

        started = time.monotonic()
        with closing(examine(selection, test_judge=test_judge)) as checks:
            for check in checks:
                if get_current_worker().is_cancelled:
                    return
                self.call_later(self._add_check, check)
        self.call_later(self._finish, time.monotonic() - started)

    def _add_check(self, new: Check) -> None:
        self.checks.append(new)
        rows: list[Check | str] = []
        for check in self.checks:
            rows += [check] if check.section in rows else [check.section, check]
        returns = new.id == self._return_to and self._list.cursor == self._placed
        self._list.show(rows, len(rows) - 1 if returns else self._list.cursor)

    def _finish(self, seconds: float) -> None:
        self.checking = False
        worst = self._rows_that("fail") or self._rows_that("warn")
        if worst and self._list.cursor == self._placed:
            self._placed = worst[0]
            self._list.point_at(self._placed)
        status: Status = "fail" if self._rows_that("fail") else "warn" if worst else "ok"
        self._box.border_title = Content.styled(summary(self.checks), _STYLES[status])
        self._box.border_subtitle = f"checked in {seconds:.1f} s"
        self.refresh_bindings()
        if self._stale and self.display:
            self.action_check()

    def _rows_that(self, *statuses: Status) -> list[int]:
        rows = enumerate(self._list.items)
        return [i for i, row in rows if not isinstance(row, str) and row.status in statuses]

    def on_cursor_list_moved(self) -> None:
        self._show_selected()
        self.refresh_bindings()

    def _show_selected(self) -> None:
        if check := self.selected:
            mark = (MARKS[check.status], _STYLES[check.status])
            self._details.border_title = Content.assemble(mark, f"  {check.title}")
            self._text.update(_in_full(check, "\n\n" if self.has_class("wide") else "\n"))
        else:
            self._details.border_title = None
            self._text.update("")
        self._details.scroll_home(animate=False)

    def action_next_problem(self) -> None:
        problems = self._rows_that("fail", "warn")
        self._list.point_at(next((i for i in problems if i > self._list.cursor), problems[0]))

    def action_copy_fix(self) -> None:
        if check := self.selected:
            self.app.copy_to_clipboard(check.fix)
            self.notify("Sent the fix to your terminal's clipboard.", timeout=2)
