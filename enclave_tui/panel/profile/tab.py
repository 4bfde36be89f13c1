"""The Profile tab: which profile is on the desk, and the keys that act on it."""

import asyncio
import os
from typing import TYPE_CHECKING, ClassVar, cast

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widget import Widget
from textual.widgets import Input

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path
from enclave_tui.panel.profile import files
from enclave_tui.panel.profile import keys as profile_keys
from enclave_tui.panel.profile.analysis import Boundary, live_run
from enclave_tui.panel.profile.files import Document
from enclave_tui.panel.profile.workbench import ProfileDesk
from enclave_tui.panel.shared.notices import report
from enclave_tui.panel.shared.one_at_a_time import OneAtATime
from enclave_tui.panel.shared.save_dialog import save_with_review
from enclave_tui.panel.shared.session import Session
from enclave_tui.protocol.control_client import Event, Logged
from enclave_tui.settings.settings import PROFILE_KEYS
from enclave_tui.widgets.dialogs import DISCARD, SAVE, ChoiceDialog, Option

if TYPE_CHECKING:
    from enclave_tui.panel.app import PanelApp


class ProfileTab(Widget):
    HELP = profile_keys.HELP
    BINDINGS: ClassVar[list[BindingType]] = profile_keys.BINDINGS
    DEFAULT_CSS = "ProfileTab { height: 1fr; }"

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.desk = ProfileDesk(Boundary(session.settings, session.command))
        self._prefers_live = True
        self._ask = OneAtATime(self)

    def compose(self) -> ComposeResult:
        yield self.desk

    def on_mount(self) -> None:
        self.session.changed.subscribe(self, self._on_session_change)
        cast("PanelApp", self.app).runs.changed.subscribe(self, self._on_run_event)

    def _on_run_event(self, event: Event) -> None:
        """An answer or `enclave allow` may have left a grant, in this run or for the project."""
        is_news = isinstance(event, Logged) and (
            event.entry.by == "user" or event.entry.event == "notice"
        )
        if is_news:
            self._on_session_change(None)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        # A grant can be revoked with no word to the panel.
        if event.value.lstrip().startswith(("connect ", "run ")):
            self._follow_session()

    def _on_session_change(self, _: None) -> None:
        if self.display:
            self._follow_session()

    # What the App calls

    def focus_first(self) -> None:
        self._follow_session()
        self.action_leave_field()

    @property
    def unsaved(self) -> bool:
        return self.desk.unsaved

    async def confirm_leave(self) -> bool:
        if not self.unsaved:
            return True
        choice = await self._ask_about_unsaved([SAVE, DISCARD])
        if choice == DISCARD.key:
            self._discard()
        try:
            return await self._save() if choice == SAVE.key else bool(choice)
        except EnclaveError as error:
            report(self.app, error)
            return False

    # Which profile

    @property
    def _runs_differ(self) -> bool:
        live, coming = self.session.live_settings, self.session.settings
        return bool(
            live and (live.values, live.profile_text) != (coming.values, coming.profile_text)
        )

    def _follow_session(self, document: Document | None = None) -> None:
        """An edit, a new profile and an opened file stay; else the one in force is shown."""
        desk, session = self.desk, self.session
        moved = desk.boundary.settings.workspace != session.settings.workspace
        stays = desk.unsaved or (
            (desk.document.is_new or desk.document.kind == "file") and not moved
        )
        own = document or (desk.document if stays else None)
        live = session.live_settings if self._prefers_live and not own else None
        settings = live or session.settings
        document = own or files.in_force(settings)
        if document is desk.document and document.kind == "file" and not desk.unsaved:
            document = files.reread(document)
        # Until the run has answered again, what it last said is the best that is known.
        known = desk.boundary.live if live and desk.boundary.settings is live else None
        desk.boundary = Boundary(settings, session.command, known)
        if live:
            self.run_worker(self._ask_live_run(desk.boundary), group="live", exclusive=True)
        desk.editable = document.kind != "generated" and not (live and self._runs_differ)
        desk.owner = "live run" if live and document.kind == "generated" else "next run"
        if live and document.kind == "custom":
            desk.owner = "live run" if self._runs_differ else "live and next run"
        if document.kind == "file":
            desk.owner = "not in force"
        elif not settings["sandbox.enabled"]:
            desk.owner += ", no sandbox"
        if document == desk.document and (desk.lint or desk.unsaved):
            desk.examine()
        else:
            desk.load(document)
        if desk.editing and not desk.editable:
            desk.use("source")

    async def _ask_live_run(self, boundary: Boundary) -> None:
        """It may have been widened since it started, and the disk may have changed."""
        live = await live_run(boundary.settings, cast("PanelApp", self.app).run_tab.pane.run)
        if live and self.desk.boundary is boundary:
            self.desk.boundary = Boundary(boundary.settings, boundary.command, live)
            self.desk.examine()

    def _discard(self) -> None:
        self.desk.load(self.desk.document._replace(is_new=False))
        self._follow_session()
        self.action_leave_field()

    def _show_in_force(self) -> None:
        self.desk.load(Document("generated"))
        self._follow_session()

    # Moving about

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        desk, document = self.desk, self.desk.document
        is_own = document.kind == "file" or document.is_new
        generated = files.in_force(self.session.settings).kind == "generated" and not is_own
        usable = {
            "leave_field": desk.editing or self.screen.focused is not desk.editor,
            "save": desk.unsaved or document.is_new,
            "discard": desk.unsaved,
            "edit": not generated or desk.unsaved,
            "start_custom": generated and not desk.unsaved,
            "in_force": is_own,
            "other_run": self._runs_differ and not (is_own or desk.unsaved),
            "finding": bool(desk.findings),
            "findings": not desk.has_class("quiet"),
            "values": desk.view != "bubblewrap",
            "whole": document.kind == "custom",
            "define": document.kind == "file",
            "save_to_scope": desk.editable,
            "drop_custom": not (generated or is_own or desk.unsaved),
        }
        return usable.get(action, True)

    def on_profile_desk_changed(self) -> None:
        self.refresh_bindings()

    def on_click(self, event: events.Click) -> None:
        if event.widget is self.desk.source and self.desk.editable:
            self.action_edit()

    def _focus(self, widget: Widget) -> None:
        self.desk.remove_class("zoomed")
        self.screen.set_focus(widget)

    def action_leave_field(self) -> None:
        self.desk.use(self.desk.view, values=self.desk.with_values)
        self.screen.set_focus(self.desk.editor)

    def action_ask(self) -> None:
        self._focus(self.desk.ask.input)

    def action_summary(self) -> None:
        self._focus(self.desk.summary)
        self.desk.read_summary(True)

    def action_findings(self) -> None:
        self._focus(self.desk.finding_list)

    def action_finding(self, step: int) -> None:
        self.desk.next_finding(step)

    def action_zoom(self) -> None:
        self.screen.set_focus(self.desk.editor)
        self.desk.toggle_class("zoomed")

    def action_values(self) -> None:
        self.desk.use(self.desk.view, values=not self.desk.with_values)

    def action_backend(self) -> None:
        self.desk.use("source" if self.desk.view == "bubblewrap" else "bubblewrap")

    def action_whole(self) -> None:
        desk = self.desk
        desk.use("source" if desk.view == "whole" else "whole", values=desk.with_values)

    def action_other_run(self) -> None:
        self._prefers_live = not self._prefers_live
        self._follow_session()

    def action_edit(self) -> None:
        if not self.desk.editable:
            self._prefers_live = False
            self._follow_session()
        self.desk.use("source", editing=self.desk.editable)
        self.screen.set_focus(self.desk.editor)

    async def action_start_custom(self) -> None:
        # Awaited here, so that the keys typed next go into the new text.
        try:
            text = await asyncio.to_thread(
                Boundary(self.session.settings, self.session.command).starter
            )
        except EnclaveError as error:
            report(self.app, error)
            return
        self._follow_session(Document("custom", text, is_new=True))
        self.action_edit()
        self.desk.source.move_cursor(self.desk.source.document.end)

    # Questions

    async def _ask_about_unsaved(self, options: list[Option]) -> str | None:
        name = short_path(self.desk.document.path) or "the custom profile"
        dialog = ChoiceDialog("Unsaved profile", f"Your edit of {name} is not saved.", options)
        return await self.app.push_screen_wait(dialog)

    def action_save(self) -> None:
        self._ask(self._save())

    def action_save_to_scope(self) -> None:
        self._ask(self._save(to_scope=True))

    async def _save(self, *, to_scope: bool = False) -> bool:
        desk, session = self.desk, self.session
        document, text = desk.document, desk.source.code
        to_scope = to_scope or not document.path
        if (to_scope or document.kind == "custom") and not await files.may_stop_runs(
            self.app, desk.subject()
        ):
            return False
        if to_scope:
            if not await files.save_to_scope(self.app, session, document, text):
                return False
            desk.document = Document("custom", text)
        elif (written := await files.save_in_place(self.app, session, document, text)) is not None:
            desk.document = document._replace(saved=written)
        else:
            return False
        if desk.document.kind == "custom":
            self._prefers_live = False
            session.reload()
            if files.in_force(session.settings).text != text:
                problem = (
                    "It isn't in force: a stronger scope, the preset or missing trust decides."
                )
                self.app.notify(problem, title="Saved", severity="warning")
        self._follow_session()
        return True

    def action_discard(self) -> None:
        async def discard() -> None:
            if await self._ask_about_unsaved([DISCARD]):
                self._discard()

        self._ask(discard())

    def action_in_force(self) -> None:
        async def go_back() -> None:
            if await self.confirm_leave():
                self._show_in_force()

        self._ask(go_back())

    def action_open(self) -> None:
        async def open_file() -> None:
            document = await files.choose_file(self.app, self.session)
            if document and await self.confirm_leave():
                self._prefers_live &= document.kind == "file"
                self._follow_session(files.reread(document))
                self.action_leave_field()

        self._ask(open_file())

    def action_export(self) -> None:
        desk = self.desk
        what, name = "the profile, as it is shown,", os.path.basename(desk.document.path)
        if desk.view == "bubblewrap":
            what, name = "bubblewrap's arguments", "bubblewrap.txt"
        self._ask(
            files.export(self.app, self.session, desk.editor.code, what, name or "enclave.sb")
        )

    def action_drop_custom(self) -> None:
        self._prefers_live = False
        self._ask(save_with_review(self.app, self.session, dict.fromkeys(PROFILE_KEYS)))

    def action_define(self) -> None:
        async def define() -> None:
            if defined := await files.choose_parameter(self.app, self.desk.subject().parameters):
                self.desk.defined |= defined
                self.desk.examine()

        self._ask(define())
