"""The Profile tab: it chooses the profile to show, and has the keys that act on it."""

import asyncio
import os
from typing import ClassVar

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widget import Widget
from textual.widgets import Input

from enclave_tui.base.text import short_path
from enclave_tui.panel.profile import files
from enclave_tui.panel.profile.analysis import Boundary, live_run
from enclave_tui.panel.profile.files import Document
from enclave_tui.panel.profile.workbench import Workbench
from enclave_tui.panel.shared.notices import reporting
from enclave_tui.panel.shared.runs import Runs
from enclave_tui.panel.shared.save_dialog import save_with_review
from enclave_tui.panel.shared.session import Session
from enclave_tui.panel.shared.tab import EditingTab
from enclave_tui.protocol.control_client import Event, Logged
from enclave_tui.settings.settings import PROFILE_KEYS
from enclave_tui.widgets.dialogs import ChoiceDialog, Option
from enclave_tui.widgets.keys import in_order


class ProfileTab(EditingTab):
    HELP = """\
## Profile

What Seatbelt is given on a Mac, and what Linux makes of it. Edits apply to the **next run**.

| Key | Does |
|---|---|
| `a` | ask: `write ~/notes`, `connect example.com`, `run git push` |
| `e` `esc` | edit; stop. On the generated profile, `e` starts a custom one |
| `v` `b` | parameters or their values; Seatbelt or bubblewrap |
| `w` | a custom profile with the rest of the boundary appended |
| `f` `F` | go to the next finding, the previous one; `f8` while editing |
| `s` `l` | go to the summary, the findings; `enter` goes to an entry's line |
| `o` `i` | open a `.sb` file; go back to the profile in force |
| `r` | the live run's profile or the next run's, when they differ |
| `D` | set a parameter of an opened file |
| `ctrl+s` | save; `u` discards the edit |
| `S` `x` | save to a scope, as the custom profile; export what is shown |
| `G` `z` | go back to a generated profile; let the editor fill the tab |

In the margin, `✗` is an error, `!` a warning, and `▶` the rule that decides. Domains
and commands are in no profile: the allow-list and the guard answer for them, grants included.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "leave_field", "done"),
        Binding("ctrl+s", "save", "save", tooltip="Save the profile"),
        in_order("a", "ask", "ask", "Ask what the profile allows"),
        in_order("e", "edit", "edit", "Edit the profile"),
        in_order("e", "start_custom", "customise", "Start a custom profile from the generated one"),
        in_order("i", "in_force", "in force", "Show the profile in force"),
        in_order("r", "other_run", "other run", "Show the live run's profile, or the next run's"),
        in_order("f", "finding(1)", "finding", "Go to the next finding"),
        Binding("f8", "finding(1)", "finding"),
        in_order("F", "finding(-1)", tooltip="Go to the previous finding"),
        in_order("v", "values", "values", "Show parameters or their values"),
        in_order("b", "backend", "back end", "Show Seatbelt or bubblewrap"),
        in_order("o", "open", "open", "Open a profile file"),
        in_order("w", "whole", "whole", "Show or hide what is appended to the custom profile"),
        in_order("x", "export", "export", "Export what is shown to a file"),
        in_order("D", "define", "parameter", "Set a parameter"),
        in_order("S", "save_to_scope", "to scope", "Save to a scope, as the custom profile"),
        in_order("u", "discard", "discard", "Discard the unsaved edit"),
        in_order("s", "summary", "summary", "Go to the summary"),
        in_order("l", "findings", tooltip="Go to the list of findings"),
        in_order("G", "drop_custom", tooltip="Go back to a generated profile"),
        in_order("z", "zoom", "zoom", "Let the editor fill the tab, or undo that"),
    ]

    def __init__(self, session: Session, runs: Runs) -> None:
        super().__init__(session, runs)
        self.workbench = Workbench(Boundary(session.settings, session.command))
        self._prefers_live = True

    def compose(self) -> ComposeResult:
        yield self.workbench

    def on_mount(self) -> None:
        self.session.changed.subscribe(self, self._on_session_change)
        self.runs.changed.subscribe(self, self._on_run_event)

    def _on_run_event(self, event: Event) -> None:
        """Refresh after an answer or `enclave allow`, which may have left a grant."""
        if isinstance(event, Logged) and (
            event.entry.by == "user" or event.entry.event == "notice"
        ):
            self._on_session_change(None)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        # A grant can be revoked with no word to the panel.
        if event.value.lstrip().startswith(("connect ", "run ")):
            self._follow_session()

    def _on_session_change(self, _: None) -> None:
        if self.display:
            self._follow_session()

    def focus_first(self) -> None:
        self._follow_session()
        self.action_leave_field()

    @property
    def unsaved(self) -> bool:
        return self.workbench.unsaved

    # Which profile

    @property
    def _runs_differ(self) -> bool:
        live, coming = self.session.live_settings, self.session.settings
        return bool(
            live and (live.values, live.profile_text) != (coming.values, coming.profile_text)
        )

    def _follow_session(self, document: Document | None = None) -> None:
        """Show the profile in force, unless an edit, a new profile or an opened file is shown."""
        workbench, session = self.workbench, self.session
        moved = workbench.boundary.settings.workspace != session.settings.workspace
        stays = workbench.unsaved or (
            (workbench.document.is_new or workbench.document.kind == "file") and not moved
        )
        own = document or (workbench.document if stays else None)
        live = session.live_settings if self._prefers_live and not own else None
        settings = live or session.settings
        document = own or files.in_force(settings)
        if document is workbench.document and document.kind == "file" and not workbench.unsaved:
            document = files.reread(document)
        # Until the run has answered again, what it last said is the best that is known.
        known = workbench.boundary.live if live and workbench.boundary.settings is live else None
        workbench.boundary = Boundary(settings, session.command, known)
        if live:
            self._ask_live_run(workbench.boundary)
        workbench.editable = document.kind != "generated" and not (live and self._runs_differ)
        workbench.owner = "live run" if live and document.kind == "generated" else "next run"
        if live and document.kind == "custom":
            workbench.owner = "live run" if self._runs_differ else "live and next run"
        if document.kind == "file":
            workbench.owner = "not in force"
        elif not settings["sandbox.enabled"]:
            workbench.owner += ", no sandbox"
        if document == workbench.document and (workbench.lint or workbench.unsaved):
            workbench.examine()
        else:
            workbench.load(document)
        if workbench.editing and not workbench.editable:
            workbench.use("source")

    @work(group="live", exclusive=True)
    async def _ask_live_run(self, boundary: Boundary) -> None:
        """Fetch the live run's Policy, which may have been widened or differ from the disk."""
        live = await live_run(boundary.settings, self.session.live_run())
        if live and self.workbench.boundary is boundary:
            self.workbench.boundary = Boundary(boundary.settings, boundary.command, live)
            self.workbench.examine()

    def discard(self) -> None:
        self.workbench.load(self.workbench.document._replace(is_new=False))
        self._follow_session()
        self.action_leave_field()

    # Navigation

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        workbench, document = self.workbench, self.workbench.document
        is_own = document.kind == "file" or document.is_new
        generated = files.in_force(self.session.settings).kind == "generated" and not is_own
        usable = {
            "leave_field": workbench.editing or self.screen.focused is not workbench.editor,
            "save": workbench.unsaved or document.is_new,
            "discard": workbench.unsaved,
            "edit": not generated or workbench.unsaved,
            "start_custom": generated and not workbench.unsaved,
            "in_force": is_own,
            "other_run": self._runs_differ and not (is_own or workbench.unsaved),
            "finding": bool(workbench.findings),
            "findings": not workbench.has_class("quiet"),
            "values": workbench.view != "bubblewrap",
            "whole": document.kind == "custom",
            "define": document.kind == "file",
            "save_to_scope": workbench.editable,
            "drop_custom": not (generated or is_own or workbench.unsaved),
        }
        return usable.get(action, True)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self.workbench.source and self.workbench.editable:
            self.action_edit()

    def _focus(self, widget: Widget) -> None:
        self.workbench.remove_class("zoomed")
        self.screen.set_focus(widget)

    def action_leave_field(self) -> None:
        self.workbench.use(self.workbench.view, values=self.workbench.with_values)
        self.screen.set_focus(self.workbench.editor)

    def action_ask(self) -> None:
        self._focus(self.workbench.ask.input)

    def action_summary(self) -> None:
        self._focus(self.workbench.summary)
        self.workbench.read_summary(True)

    def action_findings(self) -> None:
        self._focus(self.workbench.finding_list)

    def action_finding(self, step: int) -> None:
        self.workbench.next_finding(step)

    def action_zoom(self) -> None:
        self.screen.set_focus(self.workbench.editor)
        self.workbench.toggle_class("zoomed")

    def action_values(self) -> None:
        self.workbench.use(self.workbench.view, values=not self.workbench.with_values)

    def action_backend(self) -> None:
        self.workbench.use("source" if self.workbench.view == "bubblewrap" else "bubblewrap")

    def action_whole(self) -> None:
        workbench = self.workbench
        workbench.use(
            "source" if workbench.view == "whole" else "whole", values=workbench.with_values
        )

    def action_other_run(self) -> None:
        self._prefers_live = not self._prefers_live
        self._follow_session()

    def action_edit(self) -> None:
        if not self.workbench.editable:
            self._prefers_live = False
            self._follow_session()
        self.workbench.use("source", editing=self.workbench.editable)
        self.screen.set_focus(self.workbench.editor)

    async def action_start_custom(self) -> None:
        # Awaited here, so that the keys typed next go into the new text.
        with reporting(self.app):
            boundary = Boundary(self.session.settings, self.session.command)
            text = await asyncio.to_thread(boundary.starter)
            self._follow_session(Document("custom", text, is_new=True))
            self.action_edit()
            self.workbench.source.move_cursor(self.workbench.source.document.end)

    # Dialogs

    def unsaved_dialog(self, options: list[Option]) -> ChoiceDialog:
        name = short_path(self.workbench.document.path) or "the custom profile"
        return ChoiceDialog("Unsaved profile", f"Your edit of {name} is not saved.", options)

    def action_save_to_scope(self) -> None:
        self.ask(self.save, to_scope=True)

    async def save(self, *, to_scope: bool = False) -> bool:
        workbench, session = self.workbench, self.session
        document, text = workbench.document, workbench.source.code
        to_scope = to_scope or not document.path
        if (to_scope or document.kind == "custom") and not await files.confirm_errors(
            self.app, workbench.subject()
        ):
            return False
        if to_scope:
            if not await files.save_to_scope(self.app, session, document, text):
                return False
            workbench.document = Document("custom", text)
        elif (written := await files.save_in_place(self.app, session, document, text)) is not None:
            workbench.document = document._replace(saved=written)
        else:
            return False
        if workbench.document.kind == "custom":
            self._prefers_live = False
            session.reload()
            if files.in_force(session.settings).text != text:
                why = "It isn't in force: a stronger scope, the preset or missing trust decides."
                self.app.notify(why, title="Saved", severity="warning")
        self._follow_session()
        return True

    def action_in_force(self) -> None:
        async def go_back() -> None:
            if await self.confirm_leave():
                self.workbench.load(Document("generated"))
                self._follow_session()

        self.ask(go_back)

    def action_open(self) -> None:
        async def open_file() -> None:
            document = await files.choose_file(self.app, self.session)
            if document and await self.confirm_leave():
                self._prefers_live &= document.kind == "file"
                self._follow_session(files.reread(document))
                self.action_leave_field()

        self.ask(open_file)

    def action_export(self) -> None:
        workbench = self.workbench
        what, name = "the profile, as it is shown,", os.path.basename(workbench.document.path)
        if workbench.view == "bubblewrap":
            what, name = "bubblewrap's arguments", "bubblewrap.txt"
        name = name or "enclave.sb"
        self.ask(files.export, self.app, self.session, workbench.editor.code, what, name)

    def action_drop_custom(self) -> None:
        self._prefers_live = False
        self.ask(save_with_review, self.app, self.session, dict.fromkeys(PROFILE_KEYS))

    def action_define(self) -> None:
        async def define() -> None:
            if defined := await files.choose_parameter(
                self.app, self.workbench.subject().parameters
            ):
                self.workbench.defined |= defined
                self.workbench.examine()

        self.ask(define)
