"""Offers the settings that would have let a run through, as a diff to pick from and save."""

import asyncio
from typing import Any, ClassVar

from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import visible
from enclave_tui.blocked.suggestion import Advice, Suggestion, advice_for_run, drafted
from enclave_tui.panel.shared.guarded_dialog import GuardedDialog
from enclave_tui.panel.shared.notices import report
from enclave_tui.panel.shared.request_text import spelled
from enclave_tui.panel.shared.save_dialog import SCOPE_MEANINGS, PlanDialog, save_plan
from enclave_tui.panel.shared.session import Session
from enclave_tui.settings.edit.draft import Draft
from enclave_tui.settings.edit.save_plan import make_plan
from enclave_tui.settings.scopes import Selection
from enclave_tui.widgets.cursor_list import LineList
from enclave_tui.widgets.dialogs import Option
from enclave_tui.widgets.keys import Hints, clickable, in_order, key_hints

_KEYS = (
    ("space", "pick", "screen.pick"),
    ("n", "none", "screen.pick_none"),
    ("←→", "where", "screen.move_scope(1)"),
    ("pgdn", "scroll", "screen.scroll_diff(1)"),
    ("ctrl+s", "save", "screen.save"),
    ("esc", "cancel", "screen.dismiss"),
)


async def suggest_settings(app: App[Any], session: Session, workspace: str, run_id: str) -> bool:
    """Offer settings for a run, and return whether any were saved. Call it from a worker."""
    if workspace != session.selection.workspace:
        session = Session(app, Selection(workspace))
    try:
        if session.problem:
            raise session.problem
        advice = await asyncio.to_thread(advice_for_run, session.settings, run_id)
        if not advice.suggestions:
            words = f"There is nothing to suggest for this run. {_left_out(advice)}"
            app.notify(words.strip(), markup=False)
            return False
        draft = Draft(session.selection, session.settings)
        screen = SuggestionScreen(draft, advice, run_id)
        if plan := await app.push_screen_wait(screen):
            return await save_plan(app, session, plan.draft.copy(), plan, warned=screen.has_warned)
    except EnclaveError as error:
        report(app, error)
    except OSError as error:
        report(app, EnclaveError(f"Can't read {error.filename}: {error.strerror}."))
    return False


def _left_out(advice: Advice) -> str:
    counts = ", ".join(f"{count:,} {reason}" for reason, count in advice.left_out.items())
    return counts and f"Left out: {counts}."


class SuggestionScreen(PlanDialog):
    AUTO_FOCUS = "LineList"
    BINDINGS: ClassVar[list[BindingType]] = [
        in_order("escape", "dismiss"),
        in_order("space,enter", "pick"),
        in_order("n", "pick_none"),
        in_order("down,j", "move(1)"),
        in_order("up,k", "move(-1)"),
        in_order("right,l,tab", "move_scope(1)"),
        in_order("left,h,shift+tab", "move_scope(-1)"),
        in_order("pagedown", "scroll_diff(1)"),
        in_order("pageup", "scroll_diff(-1)"),
        in_order("ctrl+s", "save"),
    ]
    DEFAULT_CSS = """
    SuggestionScreen {
        #box { width: 90; border-subtitle-color: $text-muted; }
        #box > LineList { height: auto; background: transparent; }
        #why { height: 2; padding-left: 1; }
        #scopes { height: 3; border-top: solid $panel; text-wrap: nowrap; text-overflow: ellipsis; }
        #keys { height: 1; margin-top: 1; }
    }
    """

    def __init__(self, draft: Draft, advice: Advice, run_id: str) -> None:
        super().__init__()
        self._draft, self._advice, self._run_id = draft, advice, run_id
        self._picked = {each for each in advice.suggestions if each.picked}
        self._scope = draft.scope
        self._list = LineList(self._line)
        self._list.keeps_cursor = True
        self._why, self._scopes = Static(id="why", markup=False), Hints(id="scopes", markup=False)

    def compose(self) -> ComposeResult:
        with Vertical(id="box") as box:
            box.border_title = Content(f"What would have let run {visible(self._run_id)} through")
            box.border_subtitle = Content(_left_out(self._advice))
            yield from (self._list, self._why, self._scopes)
            yield VerticalScroll(self.diff, can_focus=False)
            yield Hints(key_hints(_KEYS), id="keys")

    @property
    def has_warned(self) -> bool:
        return any(each.danger for each in self._picked)

    def rows_around_diff(self) -> int:
        listed = min(len(self._advice.suggestions), max(self.size.height // 4, 1))
        self._list.styles.height = listed
        return listed + 9

    def on_mount(self) -> None:
        self._list.show(self._advice.suggestions)
        self.on_cursor_list_moved()
        self._show_plan()

    def _line(self, each: Suggestion) -> Content:
        note = ("approved", "$text-muted") if each.approved else ("refused", "$text-muted")
        if not each.picked:
            note = ("DANGER", "bold $text-error") if each.danger else ("caution", "$text-warning")
        return Content.assemble(
            ("[x] ", "bold $text-success") if each in self._picked else ("[ ] ", "$text-muted"),
            (f"{note[0]:<9}", note[1]),
            (f"{each.kind:<8}", "$text-secondary"),
            spelled(each.subject[:300]),
        )

    def on_cursor_list_moved(self) -> None:
        if each := self._list.current:
            keys = " and ".join(dict.fromkeys(key for key, _ in each.additions))
            past = "You allowed it in this run." if each.approved else "The run was refused this."
            style = "$text-error" if each.danger else "$text-warning" if each.caution else ""
            reach = ", and covers further arguments too" if each.kind == "command" else ""
            words = each.danger or each.caution or f"{past} It goes into {keys}{reach}."
            self._why.update(Content.styled(spelled(words[:400]), style or "$text-muted"))

    def on_cursor_list_chosen(self) -> None:
        self.action_pick()

    def _show_plan(self) -> None:
        labels = (
            clickable(
                Content.styled(f"[{scope}]", "bold reverse $primary")
                if scope == self._scope
                else Content(f" {scope} "),
                f"screen.use_scope({scope!r})",
            )
            for scope in self._draft.files
        )
        meaning = (f"\n        {SCOPE_MEANINGS[self._scope]}", "$text-muted")
        self._scopes.update(Content.assemble("Save to ", *labels, meaning))
        self._list.refresh()
        picked = [each for each in self._advice.suggestions if each in self._picked]
        self.show_plan(lambda: make_plan(drafted(self._draft, self._scope, picked), self._scope))
        if self.plan and not picked:
            self.diff.update("Nothing is picked.")

    def action_move(self, step: int) -> None:
        self._list.action_move(step)

    def action_pick(self) -> None:
        if not (each := self._list.current):
            return

        def toggle(confirmed: object = True) -> None:
            if confirmed:
                self._picked ^= {each}
                self._show_plan()

        if each.danger and each not in self._picked:
            body = f"{each.kind} {spelled(each.subject)}\n\n{spelled(each.danger)}"
            question = GuardedDialog("Allow this?", body, [Option("y", "pick it")], danger=True)
            self.app.push_screen(question, toggle)
        else:
            toggle()

    def action_pick_none(self) -> None:
        self._picked = set()
        self._show_plan()

    def action_move_scope(self, step: int) -> None:
        scopes = list(self._draft.files)
        self.action_use_scope(scopes[(scopes.index(self._scope) + step) % len(scopes)])

    def action_use_scope(self, scope: str) -> None:
        self._scope = scope
        self._show_plan()

    def action_save(self) -> None:
        if self.plan and self.plan.files:
            self.dismiss(self.plan)
