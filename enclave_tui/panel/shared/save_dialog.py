"""Shows what a save would change, lets the user pick where it goes, and saves."""

import asyncio
import os
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Button, OptionList, Static

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path, visible
from enclave_tui.panel.shared.diff_text import diff_text
from enclave_tui.panel.shared.guarded_dialog import GuardedDialog
from enclave_tui.panel.shared.notices import reporting
from enclave_tui.panel.shared.preset_switch import confirm_host
from enclave_tui.panel.shared.session import Session
from enclave_tui.panel.shared.uncovering import uncovered_secrets
from enclave_tui.settings import presets
from enclave_tui.settings.edit import saving, user_presets
from enclave_tui.settings.edit.draft import Draft
from enclave_tui.settings.edit.save_plan import NEW_PRESET, SavePlan, make_plan, warnings
from enclave_tui.settings.settings import PROFILE_KEYS, Settings
from enclave_tui.widgets.dialogs import Modal, Option, TextDialog, confirm_danger

_SMALL_WINDOW = 24
SCOPE_MEANINGS = {
    "user": "you, in every workspace",
    "project": "enclave.toml, shared with the repository",
    "local": "enclave.local.toml, in this checkout",
    "config": "the file given with --config",
    "private": "you, in this workspace; kept outside it",
    "preset": "the preset of yours that is chosen",
    NEW_PRESET: "under a name, to switch to with P",
}


def _described(plan: SavePlan) -> Content:
    parts = [Content.styled(f"! {visible(note)}", "$text-warning") for note in warnings(plan)]
    for file in plan.files:
        selection = plan.draft.selection
        through = saving.link_target(selection, file.path)
        saving.check(selection, file.path, file.saved, file.text, through=through)
        secrets = {*file.values.get("env.set", ()), *(file.saved_values or {}).get("env.set", ())}
        name = Content.styled(short_path(file.path), "bold")
        name += " (new)" if file.saved is None else ""
        parts.append(Content("\n") + name if parts else name)
        parts.append(diff_text(file.saved or "", file.text, secrets))
    return Content("\n").join(parts if plan.files else [Content("It says all this already.")])


def _button(key: str, label: str, action: str) -> Button:
    button = Button(Content.assemble((key, "bold"), f" {label}"), action=f"screen.{action}")
    # Enter saves wherever the focus is, so it must not rest on cancel.
    button.compact, button.can_focus = True, False
    return button


class PlanDialog(Modal[SavePlan | None]):
    """Shows a plan's diff in a VerticalScroll, and saves only the plan that it shows."""

    DEFAULT_CSS = """
    PlanDialog { align-vertical: top; }
    PlanDialog #box {
        height: auto; max-width: 100%; max-height: 100%; padding: 0 1;
        background: $surface; border: round $primary; border-title-style: bold;
    }
    PlanDialog VerticalScroll { height: auto; scrollbar-size-vertical: 1; }
    """

    def __init__(self) -> None:
        super().__init__()
        self.diff = Static(id="diff", markup=False)
        self.plan: SavePlan | None = None

    def rows_around_diff(self) -> int:
        """Return the height of all else in the box, with its border."""
        raise NotImplementedError

    def on_resize(self) -> None:
        """Let the box grow down from a fixed top, so that its list holds still."""
        top = max(0, self.size.height - _SMALL_WINDOW) // 3
        self.query_one("#box").styles.margin = (top, 0, 0, 0)
        room = self.size.height - top - top // 2 - self.rows_around_diff()
        self.query_one(VerticalScroll).styles.max_height = max(room, 2)

    def show_plan(self, planned: Callable[[], SavePlan]) -> None:
        self.plan = None
        try:
            plan = planned()
            self.diff.update(_described(plan))
            self.plan = plan
        except EnclaveError as error:
            self.diff.update(Content.styled(f"Can't save: {visible(str(error))}", "$text-error"))

    def action_scroll_diff(self, pages: int) -> None:
        view = self.query_one(VerticalScroll)
        view.scroll_relative(y=pages * (view.size.height - 1), animate=False)


class SaveDialog(PlanDialog):
    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("enter,ctrl+s", "save", priority=True),
        Binding("down", "move(1)", priority=True),
        Binding("up", "move(-1)", priority=True),
        Binding("pagedown", "scroll_diff(1)", priority=True),
        Binding("pageup", "scroll_diff(-1)", priority=True),
    ]
    DEFAULT_CSS = """
    SaveDialog {
        #box { width: 80; }
        OptionList, OptionList:focus {
            height: auto; background: transparent; background-tint: transparent;
            text-wrap: nowrap; text-overflow: ellipsis;
        }
        Horizontal { height: 1; margin-top: 1; }
        Button { margin-right: 2; min-width: 0; }
        VerticalScroll { border-top: solid $panel; }
    }
    """

    def __init__(self, draft: Draft, destinations: list[str], first: str, name: str = "") -> None:
        """Offer the destinations. `name` is that of the new preset, if it has one already."""
        super().__init__()
        self._draft, self._destinations, self._preset_name = (
            draft,
            destinations,
            name or "(its name)",
        )
        self._list = OptionList(
            *(Content.assemble((f" {d:<12}", "bold"), SCOPE_MEANINGS[d]) for d in destinations),
            compact=True,
        )
        self._first = destinations.index(first)
        self._save_button = _button("enter", "save", "save")

    def compose(self) -> ComposeResult:
        with Vertical(id="box") as box:
            box.border_title = "Save to"
            where = "↑↓ where · " if len(self._destinations) > 1 else ""
            box.border_subtitle = f"{where}pgup pgdn scroll"
            yield self._list
            yield VerticalScroll(self.diff)
            with Horizontal():
                yield from (self._save_button, _button("esc", "cancel", "dismiss"))

    def rows_around_diff(self) -> int:
        return len(self._destinations) + 4

    def on_mount(self) -> None:
        self._list.highlighted = self._first

    def action_move(self, steps: int) -> None:
        self._list.highlighted = ((self._list.highlighted or 0) + steps) % len(self._destinations)
        self.on_option_list_option_highlighted()

    def on_option_list_option_highlighted(self) -> None:
        destination = self._destinations[self._list.highlighted or 0]
        if self.plan and self.plan.destination == destination:
            return
        self.show_plan(lambda: make_plan(self._draft, destination, self._preset_name))
        self._save_button.disabled = not self.plan

    def action_save(self) -> None:
        pointed_at = self._destinations[self._list.highlighted or 0]
        if self.plan and self.plan.destination == pointed_at:
            self.dismiss(self.plan)


async def save_with_review(
    app: App[Any], session: Session, changes: Mapping[str, Any | None]
) -> bool:
    """Offer to save changes, first to the scope that sets them now. Call it from a worker."""
    draft = Draft(session.selection, session.settings)
    keys = [*changes, *(PROFILE_KEYS if set(changes) & set(PROFILE_KEYS) else ())]
    setters = {layer.scope for key in keys for layer in session.settings.origins[key]}
    draft.scope = next((scope for scope in reversed(draft.files) if scope in setters), draft.scope)
    with reporting(app):
        draft.file.change(changes)
        return await save_draft(app, session, draft)
    return False


def name_dialog() -> TextDialog:
    return TextDialog("Name the preset", check=user_presets.name_problem)


async def save_draft(app: App[Any], session: Session, draft: Draft, preset: str = "") -> bool:
    """Show the diff and save, as the new `preset` if one is named. Return whether it saved."""
    with reporting(app):
        if preset:
            plan = await app.push_screen_wait(SaveDialog(draft, [NEW_PRESET], NEW_PRESET, preset))
        else:
            plan = await _ask_where(app, draft)
        return bool(plan and await save_plan(app, session, draft, plan))
    return False


async def _ask_where(app: App[Any], draft: Draft) -> SavePlan | None:
    edited = [file.scope for file in draft.unsaved_files]
    first = draft.scope if draft.scope in edited or not edited else edited[0]
    own_preset = ["preset"] if draft.settings().preset.name not in presets.BUILT_IN else []
    destinations = [*draft.files, *own_preset, NEW_PRESET]
    plan = await app.push_screen_wait(SaveDialog(draft, destinations, first))
    if not plan or plan.destination != NEW_PRESET:
        return plan
    name = await app.push_screen_wait(name_dialog())
    return make_plan(draft, NEW_PRESET, name) if name else None


async def save_plan(
    app: App[Any], session: Session, draft: Draft, plan: SavePlan, *, warned: bool = False
) -> bool:
    """Confirm what is dangerous, and save. `warned` says that its secrets are confirmed."""
    selection, files = session.selection, plan.files
    result = (draft if plan.preset else plan.draft).settings()
    turned_off = any(file.changes.get("sandbox.enabled") is False for file in files)
    # Saving a preset also chooses it, and a chosen preset starts without another question.
    chooses = plan.preset or any("preset" in file.changes for file in files)
    is_news = session.settings["sandbox.enabled"] or chooses
    newly_on_host = is_news and not result["sandbox.enabled"]
    if (turned_off or newly_on_host) and not await confirm_host(app):
        return False
    if not (warned or await _confirm_secrets(app, session.settings, result)):
        return False
    links = {file.path: saving.link_target(selection, file.path) for file in files}
    for path, target in links.items():
        if target and not await confirm_link(app, path, target):
            return False
    for file in files:
        saving.check(selection, file.path, file.saved, file.text, through=links[file.path])
    after = plan.draft.selection_once_saved()
    for file in files:
        saving.save(selection, file.path, file.saved, file.text, through=links[file.path])
    for file in draft.files.values():
        file.discard()
    if plan.preset:
        after = selection._replace(preset=os.path.basename(plan.preset.path).removesuffix(".toml"))
    session.select(after)
    if files:
        running = " The running command keeps its settings." if session.live_settings else ""
        app.notify(f"Saved for the next run.{running}", timeout=3)
    return True


async def _confirm_secrets(app: App[Any], before: Settings, after: Settings) -> bool:
    if not (dangers := await asyncio.to_thread(uncovered_secrets, before, after)):
        return True
    lines = ("\n".join(map(visible, dangers)), "bold $text-error")
    body = Content.assemble("Every run with these settings could read this.\n\n", lines)
    question = GuardedDialog("Danger", body, [Option("y", "save it anyway")], danger=True)
    return await app.push_screen_wait(question) == "y"


async def confirm_link(app: App[Any], path: str, target: str) -> bool:
    body = (
        f"{short_path(path)} leads to\n\n  {short_path(target)}\n\n"
        "Anything that runs in this workspace can make such a link. Go on only if you made it."
    )
    return await confirm_danger(app, "This is a link", body, Option("y", "change that file"))
