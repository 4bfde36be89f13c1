"""The Presets tab: the presets, an editor of the settings, and a preview of their effect."""

from contextlib import suppress
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path
from enclave_tui.panel.presets import draft_questions, draft_status
from enclave_tui.panel.presets.command_tester import CommandTester
from enclave_tui.panel.presets.draft_questions import edit_outside
from enclave_tui.panel.presets.preset_box import PresetBox
from enclave_tui.panel.presets.preview_pane import PreviewPane
from enclave_tui.panel.presets.settings_editor import SettingsEditor
from enclave_tui.panel.presets.settings_form import SettingsForm
from enclave_tui.panel.shared.policy_words import judge_problem
from enclave_tui.panel.shared.preset_switch import use_preset
from enclave_tui.panel.shared.runs import Runs
from enclave_tui.panel.shared.save_dialog import name_dialog, save_draft, save_with_review
from enclave_tui.panel.shared.session import Session
from enclave_tui.panel.shared.tab import EditingTab
from enclave_tui.panel.shared.trust_screen import review_trust
from enclave_tui.settings import presets
from enclave_tui.settings.edit.draft import Draft
from enclave_tui.settings.settings import Settings
from enclave_tui.widgets.dialogs import ChoiceDialog, Option
from enclave_tui.widgets.keys import in_order

_SECTION_STARTS = {
    "sandbox": "sandbox.enabled",
    "network": "network.mode",
    "controls": "guard.mode",
    "judge": "judge.provider",
}
_TALL_ENOUGH, _WIDE_ENOUGH = 32, 110


class PresetsTab(EditingTab):
    HELP = """\
## Presets

Everything here applies to the **next run**. A running command keeps what it started with.

| Key | Does |
|---|---|
| `p` `f` `t` | go to the presets, the form, the TOML; `esc` leaves a text field |
| `N` `R` `J` | go to the network, the guard's rules, the judge |
| `enter` | use the preset for now; change a value; add to a list |
| `d` `r` `x` | on a preset: make it the default, rename, delete |
| `x` | in the form: remove the entry, or this scope's value |
| `s` | edit the next scope; the further right, the stronger |
| `ctrl+s` | see the diff and save; `u` discards |
| `n` | save as a new preset |
| `c` | test a command: the guard's ruling, and that of unboxexec |
| `y` | in the judge's rows: have it rule on two sample commands |
| `e` | open the scope's file, or your preset, in `$VISUAL` or `$EDITOR` |
| `b` `z` | preview the other back end; zoom the preview |

A first click points at a row, and a second changes it. The right-hand column names the scope
that set each value. `*` is unsaved, and `≠` is overridden by a stronger scope. A dim setting
needs another one first. In the preview, `+` marks what your unsaved edits add.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "save", tooltip="Save the settings"),
        Binding("escape", "leave_field", "leave field"),
        in_order("T", "trust", "trust", "Review this workspace's files"),
        in_order("y", "try_judge", "try judge", "Try the judge on two sample commands"),
        in_order("f", "show_form", "form", "Edit the settings in a form"),
        in_order("c", "test_command", "test", "Test a command against the guard and unboxexec"),
        in_order("p", "show_presets", "presets", "Go to the list of presets"),
        in_order("t", "show_toml", "TOML", "Edit the settings as TOML"),
        in_order("s", "next_scope", "scope", "Edit the next scope"),
        in_order("N", "show_section('network')", "network", "Edit the domains and ports"),
        in_order("R", "show_section('controls')", "review", "Edit the guard's rules"),
        in_order("J", "show_section('judge')", "judge", "Set up the judge"),
        in_order("u", "discard", "discard", "Discard the unsaved edits"),
        in_order("b", "other_backend", "back end", "Preview the other back end"),
        in_order("z", "zoom", "zoom", "Let the preview fill the tab, or undo that"),
        in_order("e", "edit_outside", "$EDITOR", "Open this file in $EDITOR"),
        in_order("n", "new_preset", "new preset", "Save as a new preset"),
    ]
    DEFAULT_CSS = """
    PresetsTab {
        #notice { display: none; height: auto; max-height: 3; padding: 0 1; }
        #work { height: 1fr; }
        SettingsEditor { width: 45%; min-width: 47; }
        #results { width: 1fr; }
        &.short SettingsForm #help { display: none; }
        &.short.editing SettingsForm #help { display: block; }
        &.narrow #verdict { text-wrap: nowrap; text-overflow: ellipsis; max-height: 2; }
        &.narrow.testing #verdict { text-wrap: wrap; max-height: 100; }
        &.narrow.testing SettingsEditor, &.zoomed SettingsEditor { display: none; }
        &.zoomed CommandTester { display: none; }
    }
    """

    def __init__(self, session: Session, runs: Runs) -> None:
        super().__init__(session, runs)
        self.draft = Draft(session.selection, session.settings)
        # The draft's settings when they were last valid.
        self.settings = session.settings
        form = SettingsForm(self._form_edited, partial(self.call_later, self.action_show_toml))
        self.editor = SettingsEditor(form)
        self.preset_box = PresetBox(lambda what, name: self.ask(self._act_on_preset, what, name))
        self.preview, self.tester = PreviewPane(), CommandTester()
        self._notice = Static(id="notice", markup=False)
        self._notice_text = ""
        self._keys_shown_for: tuple[bool, ...] = ()

    def compose(self) -> ComposeResult:
        yield from (self.preset_box, self._notice)
        with Horizontal(id="work"):
            yield self.editor
            yield Vertical(self.preview, self.tester, id="results")

    def on_mount(self) -> None:
        self.session.changed.subscribe(self, lambda _: self._follow_session())

    def focus_first(self) -> None:
        self._follow_session()
        self.action_show_presets()

    @property
    def unsaved(self) -> bool:
        return bool(self.draft.unsaved_files) or self.editor.form.has_typed_entry

    def unsaved_dialog(self, options: list[Option]) -> ChoiceDialog:
        files = "\n".join(f"  {f.scope:<8} {short_path(f.path)}" for f in self.draft.unsaved_files)
        body = f"These edits are not saved:\n\n{files}" if files else "A value is half typed."
        return ChoiceDialog("Unsaved settings", body, options)

    # Showing

    def _follow_session(self) -> None:
        self.editor.take_typing()
        selection, old = self.session.selection, self.draft.selection
        if (selection.workspace, selection.config) != (old.workspace, old.config):
            self.draft = Draft(selection, self.session.settings)
        self.draft.selection = selection
        conflicts = self.draft.follow_disk()
        self._show_everything()
        if conflicts and self.display and self.screen.is_active:
            self.ask(self._resolve_conflicts)

    def _show_everything(self) -> None:
        self.editor.load(self.draft)
        self.preset_box.show(self.session.settings, self.session.live_settings)
        self._show_draft()

    def _show_draft(self) -> None:
        problem = None
        try:
            self.settings = self.draft.settings()
        except EnclaveError as error:
            problem = error
        self._show_results(self.settings)
        self.editor.show(self.draft, self.settings)
        title = draft_status.title(self.session, self.settings if self.unsaved else None)
        if title.markup != self.preset_box.border_title:
            self.preset_box.border_title = title
        notice = draft_status.notice(self.session, self.draft, self.settings, problem)
        if notice.plain != self._notice_text:
            self._notice_text, self._notice.display = notice.plain, bool(notice)
            self._notice.update(notice)
        self._show_keys()

    def on_cursor_list_moved(self) -> None:
        self._show_keys()

    def _show_keys(self) -> None:
        sandboxed = self.settings["sandbox.enabled"]
        state = self.unsaved, bool(self.session.untrusted), self._is_at_judge, sandboxed
        if state != self._keys_shown_for:
            self._keys_shown_for = state
            self.refresh_bindings()

    def _show_results(self, settings: Settings) -> None:
        if self.display:
            saved = self.session.settings if self.unsaved else None
            self.preview.show(settings, saved, self.session.command)
            self.tester.show(settings, self.session.command)

    def _form_edited(self, trial: Draft | None) -> None:
        if not trial:
            self._show_draft()
            return
        # The notice already says what is wrong with it.
        with suppress(EnclaveError):
            self._show_results(trial.settings())

    def on_text_area_changed(self) -> None:
        if self.editor.take_typing():
            self._show_draft()

    def on_resize(self) -> None:
        self._fold()
        self.editor.show(self.draft, self.settings)

    def on_descendant_focus(self) -> None:
        self._fold()

    def _fold(self) -> None:
        """Adapt the layout: a short screen has room for the presets or for the editor."""
        if not self.preset_box.list.has_focus:
            self.preset_box.point_at_chosen()
        short = self.size.height < _TALL_ENOUGH
        self.set_class(short, "short")
        self.set_class(self.size.width < _WIDE_ENOUGH, "narrow")
        if (focused := self.screen.focused) and self in focused.ancestors:
            self.preset_box.set_class(short and focused is not self.preset_box.list, "folded")
            self.set_class(self.editor in focused.ancestors, "editing")
            self.set_class(focused is self.tester.input, "testing")

    # Navigation

    @property
    def _is_at_judge(self) -> bool:
        rows = self.editor.form.list
        return bool(rows.items) and rows.row.setting.key.startswith("judge.")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        focused = self.screen.focused
        usable = {
            "save": self.unsaved,
            "discard": self.unsaved,
            "trust": bool(self.session.untrusted),
            "leave_field": focused is not None and focused in (self.editor.toml, self.tester.input),
            "show_form": self.editor.shows_toml or focused is not self.editor.form.list,
            "show_toml": focused is None or focused is not self.editor.toml,
            "other_backend": bool(self.settings["sandbox.enabled"]),
            "try_judge": self._is_at_judge and focused is self.editor.form.list,
            "show_presets": focused is not self.preset_box.list,
        }
        return usable.get(action, True)

    def action_leave_field(self) -> None:
        self._uncover_editor()
        self.screen.set_focus(
            self.editor.scopes if self.editor.shows_toml else self.editor.form.list
        )

    def _uncover_editor(self) -> None:
        self.remove_class("zoomed", "testing")

    async def action_show_section(self, section: str) -> None:
        await self.action_show_form()
        self.editor.form.show_section(_SECTION_STARTS[section])
        if section == "judge" and not self.unsaved and judge_problem(self.settings):
            from enclave_tui.panel.shared.judge_dialog import offer_judge

            self.ask(offer_judge, self.app, self.session)

    def action_show_presets(self) -> None:
        self.screen.set_focus(self.preset_box.list)

    def action_test_command(self) -> None:
        self.remove_class("zoomed")
        self.screen.set_focus(self.tester.input)

    async def action_show_form(self) -> None:
        self._uncover_editor()
        await self.editor.use_toml(False)
        self._show_draft()

    async def action_show_toml(self, key: str = "") -> None:
        """Show the TOML at the key, or at the error of a broken file."""
        if not self.editor.form.keep_entry():
            return
        broken = [scope for scope, file in self.draft.files.items() if file.error]
        if broken and not self.draft.file.error:
            self.draft.scope = broken[0]
        self._uncover_editor()
        await self.editor.use_toml(True)
        self.editor.load(self.draft)
        self._show_draft()
        file = self.draft.file
        line = file.error.line if file.error else None
        if key and (place := file.text.find(key.rpartition(".")[2])) >= 0:
            line = file.text.count("\n", 0, place) + 1
        if line and self.editor.toml:
            self.editor.toml.move_cursor((line - 1, 0))

    def action_next_scope(self) -> None:
        scopes = list(self.draft.files)
        self.action_edit_scope(scopes[(scopes.index(self.draft.scope) + 1) % len(scopes)])

    def action_edit_scope(self, scope: str) -> None:
        if self.editor.form.keep_entry():
            self.draft.scope = scope
            self.editor.load(self.draft)
            self._show_draft()

    def action_other_backend(self) -> None:
        self.preview.language = "bubblewrap" if self.preview.language == "seatbelt" else "seatbelt"
        self._show_results(self.settings)

    def action_zoom(self) -> None:
        if self.has_class("zoomed"):
            self.action_leave_field()
        else:
            self.add_class("zoomed")
            self.screen.set_focus(self.preview.view)

    # Dialogs

    def action_try_judge(self) -> None:
        self.run_worker(draft_questions.try_out_judge(self.app, self.settings), group="judge")

    async def action_new_preset(self) -> None:
        def save_as(name: str | None) -> None:
            if name:
                self.ask(self.save, name)

        # Awaited here, so that the keys typed next go into the name.
        await self.app.push_screen(name_dialog(), save_as)

    async def save(self, preset: str = "") -> bool:
        if not (self.editor.form.keep_entry() and await self._resolve_conflicts()):
            return False
        if not (self.unsaved or preset):
            return True
        return await save_draft(self.app, self.session, self.draft, preset)

    async def _resolve_conflicts(self) -> bool:
        while conflicts := self.draft.follow_disk():
            if not await draft_questions.resolve_conflict(self.app, self.draft, conflicts[0]):
                return False
            self._show_everything()
        return True

    def discard(self) -> None:
        self.editor.form.action_cancel_entry()
        for file in self.draft.unsaved_files:
            file.discard()
        self._show_everything()

    def action_trust(self) -> None:
        self.ask(review_trust, self.app, self.session)

    def action_edit_outside(self) -> None:
        self.ask(self._edit_outside)

    async def _edit_outside(self) -> None:
        own = self.preset_box.own_preset if self.preset_box.list.has_focus else ""
        if own or await self.confirm_leave():
            path = presets.user_preset_path(own) if own else self.draft.file.path
            await edit_outside(self.app, self.session, path)

    async def _act_on_preset(self, what: str, name: str) -> None:
        if what == "use":
            await use_preset(self.app, self.session, name)
        elif not await self.confirm_leave():
            return
        elif what == "default":
            await save_with_review(self.app, self.session, {"preset": name})
        elif what == "rename":
            await draft_questions.rename_preset(self.app, self.session, name)
        else:
            await draft_questions.delete_preset(self.app, self.session, name)
