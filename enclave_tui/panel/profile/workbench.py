"""The editor, with its findings, summary and Ask box kept in step with the text."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Literal

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.timer import Timer
from textual.widget import Widget

from enclave_tui.base.text import counted, short_path, visible
from enclave_tui.panel.profile.analysis import (
    Boundary,
    Linted,
    ProfileAnalysis,
    Subject,
    linted,
    with_values,
)
from enclave_tui.panel.profile.ask_box import Answer, AskBox, answer
from enclave_tui.panel.profile.files import Document
from enclave_tui.panel.profile.summary import Group, SummaryList, groups_of
from enclave_tui.panel.shared.latest_job import LatestJob
from enclave_tui.sbpl.model import Finding
from enclave_tui.widgets.note_list import Note, NoteList
from enclave_tui.widgets.profile_editor import MARKS, ProfileEditor
from enclave_tui.widgets.textual_internals import UnskippedTimers, paint_now

# "whole" is a custom profile with what gets appended to it.
View = Literal["source", "whole", "bubblewrap"]

_PAUSE_SECONDS = 0.15
_MAX_LISTED = 200
_COLOURS = {"error": "$text-error", "warning": "$text-warning"}


class Workbench(UnskippedTimers, Widget):
    DEFAULT_CSS = """
    Workbench {
        height: 1fr; layout: grid; grid-size: 2; grid-columns: 1fr 35%; grid-rows: 1fr 4;
        #editors, SummaryList, #findings { height: 100%; }
        #findings { column-span: 2; }
        &.quiet, &.asking { grid-rows: 1fr; }
        &.narrow AskBox { dock: bottom; }
        &.narrow.reading { grid-columns: 1fr 60%; }
        AskBox Static { max-height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
        &.asking AskBox Static, &.wide AskBox Static {
            min-height: 2; max-height: 12; text-wrap: wrap;
        }
        &.quiet #findings, &.asking #findings { display: none; }
        &.wide { grid-columns: 1fr 32%; grid-rows: 1fr 7 auto; }
        &.wide.quiet { grid-rows: 1fr auto; }
        &.wide #findings { column-span: 1; }
        &.wide SummaryList { row-span: 3; }
        &.wide.quiet SummaryList { row-span: 2; }
        &.zoomed { layout: vertical; }
        &.zoomed SummaryList, &.zoomed AskBox, &.zoomed #findings { display: none; }
    }
    """

    def __init__(self, boundary: Boundary) -> None:
        super().__init__(classes="quiet narrow")
        self.boundary, self.document = boundary, Document("generated")
        # Whose profile it is, as in "next run".
        self.owner = ""
        self.editable = self.with_values = False
        self.view: View = "source"
        self.defined: dict[str, str] = {}
        self.lint: Linted | None = None
        self.analysis: ProfileAnalysis | None = None
        self.findings: Sequence[Finding] = ()
        # The source keeps its cursor and its undo history while the viewer shows something else.
        self.source, self.viewer = ProfileEditor(), ProfileEditor()
        self.summary, self.finding_list, self.ask = SummaryList(), NoteList(), AskBox()
        self.finding_list.id, self.finding_list.classes = "findings", "box"
        self._editor_box = Vertical(self.source, self.viewer, id="editors", classes="box")
        self._linting, self._analysing, self._asking = (
            LatestJob(self),
            LatestJob(self),
            LatestJob(self),
        )
        self._pause: Timer | None = None
        self._state: object = None
        self._scrolls = False
        self._submitted = ""

    def compose(self) -> ComposeResult:
        yield from (self._editor_box, self.summary, self.finding_list, self.ask)

    def on_resize(self, event: events.Resize) -> None:
        wide = event.size.width >= 110 and event.size.height >= 28
        self.update_classes({"wide": wide, "narrow": not wide})
        self.on_descendant_focus()
        self._show_titles()

    def on_descendant_focus(self) -> None:
        # On a small screen, a whole reason needs the rows that the findings have.
        focused = self.screen.focused
        self.set_class(focused is self.ask.input and not self.has_class("wide"), "asking")
        if focused not in (None, self.summary):
            self.read_summary(False)

    def read_summary(self, in_full: bool) -> None:
        self.set_class(in_full, "reading")
        self.summary.show_in_full(in_full)

    @property
    def editor(self) -> ProfileEditor:
        """The editor that is in sight."""
        derived = self.document.kind == "generated" or self.view != "source" or self.with_values
        return self.viewer if derived else self.source

    @property
    def editing(self) -> bool:
        return not self.source.read_only

    @property
    def unsaved(self) -> bool:
        return self.source.code != self.document.text

    @property
    def settled(self) -> bool:
        return not (self._pause or self._linting.busy or self._analysing.busy or self._asking.busy)

    def subject(self) -> Subject:
        kind, _, path, _ = self.document
        parameters = self.boundary.parameters | (self.defined if kind == "file" else {})
        return Subject(kind, self.source.code, path, parameters, self.boundary)

    def load(self, document: Document) -> None:
        """Show a document, dropping whatever was being edited."""
        is_another = (document.kind, document.path) != (self.document.kind, self.document.path)
        self.document, self.lint, self.analysis = document, None, None
        self.source.show(document.saved)
        if is_another:
            self.view, self.defined = "source", {}
            self.summary.forget()
            self.source.move_cursor((0, 0))
            self.viewer.move_cursor((0, 0))
        self._show_findings()
        self.examine()

    def use(self, view: View, *, values: bool = False, editing: bool = False) -> None:
        before, was_on_linux = self.editor, self.view == "bubblewrap"
        line, top = before.cursor_location[0] + 1, before.scroll_y
        self.view, self.with_values = view, values
        self.source.read_only = not editing
        self._show_view()
        if was_on_linux != (view == "bubblewrap"):
            self.viewer.move_cursor((0, 0))
            self._start_analysis()
        elif self.editor is not before:
            self.editor.move_cursor(self.editor.clamp_visitable((line - 1, 0)))
            self.call_after_refresh(self.editor.scroll_to, y=top, animate=False)

    # From a keystroke to what is shown

    def on_text_area_changed(self) -> None:
        # Side by side, painting and lint would take turns at the interpreter, and both be late.
        self._stop_analysis()
        self._linting.cancel()
        paint_now(self.source)
        self.screen.call_later(self.examine, typing=True)

    def examine(self, *, typing: bool = False) -> None:
        self._stop_analysis()
        self.ask.folder = self.boundary.settings.workspace
        self._linting.submit(partial(linted, self.subject()), partial(self._linted, typing))
        self._show_titles()

    def _linted(self, typing: bool, lint: Linted) -> None:
        self.lint = lint
        self._show_view()
        if typing:
            paint_now(self.finding_list)
            self._pause = self.set_timer(_PAUSE_SECONDS, self._start_analysis)
        else:
            self._start_analysis()

    def _stop_analysis(self) -> None:
        self._analysing.cancel()
        if self._pause:
            self._pause.stop()
            self._pause = None

    def _start_analysis(self) -> None:
        self._stop_analysis()
        if self.lint and not self._linting.busy:
            analysis = partial(
                ProfileAnalysis,
                self.lint,
                self.document.text,
                self.view == "bubblewrap",
                self.analysis,
            )
            self._analysing.submit(lambda: (done := analysis(), groups_of(done)), self._analysed)

    def _analysed(self, result: tuple[ProfileAnalysis, list[Group]]) -> None:
        self.analysis, groups = result
        self.summary.show_groups(groups, self.analysis.trouble)
        self._show_view()
        self._ask_question(scroll=self.view == "bubblewrap")

    def _show_view(self) -> None:
        editor, lint = self.editor, self.lint
        if self.view == "bubblewrap":
            self.viewer.show(self.analysis.mounts if self.analysis else "", "bubblewrap")
        elif editor is self.viewer:
            text = self.source.code
            if lint and (self.view == "whole" or self.document.kind == "generated"):
                done = self.analysis
                whole = done.whole if done and done.subject == lint.subject else lint.whole
                text = whole or f"; {visible(lint.trouble)}"
            parameters = self.subject().parameters
            self.viewer.show(with_values(text, parameters) if self.with_values else text)
        other = self.viewer if editor is self.source else self.source
        if other.display or not editor.display:
            had_focus = other.has_focus
            editor.display, other.display = True, False
            if had_focus:
                self.screen.set_focus(editor)
        self._show_findings()
        self._light()

    def _show_findings(self) -> None:
        lint, analysis = self.lint, self.analysis
        found = [*(lint.findings if lint else ()), *(analysis.findings if analysis else ())]
        if lint and lint.trouble:
            found = [Finding(1, 1, "error", "settings", lint.trouble)]
        self.findings = sorted(found, key=lambda each: (each.severity, each))
        self.editor.mark(self.findings if self.view != "bubblewrap" else ())
        notes = [
            Note(
                f"{MARKS[level]} {line}:{column} ", _COLOURS[level], visible(text), "", line, column
            )
            for line, column, level, _, text in self.findings[:_MAX_LISTED]
        ]
        if rest := len(found) - len(notes):
            notes.append(Note("… ", "", f"{rest:,} more; enclave profile --lint lists them all"))
        clean = [Note("✓ ", "$text-success", "Nothing to report.", "$text-muted")] if lint else []
        self.finding_list.show(notes or clean)
        # While typing it stays, so that the editor doesn't jump with each bracket.
        self.set_class(not (found or self.document.kind != "generated"), "quiet")
        self._show_titles()

    def _show_titles(self) -> None:
        counts = [(level, sum(f.severity == level for f in self.findings)) for level in _COLOURS]
        unsaved, document = self.unsaved, self.document
        state = (document, self.owner, self.view, self.with_values, self.editing, self.editable)
        if self._state == (state, counts, unsaved, self.size.width):
            return
        self._state = (state, counts, unsaved, self.size.width)
        name = {"generated": "Generated", "custom": "Custom"}.get(document.kind, "")
        if document.path:
            roomy = self.has_class("wide") and len(document.path) < 70
            name = short_path(document.path if roomy else os.path.basename(document.path))
        mark = Content.styled(" · unsaved", "$text-warning") if unsaved or document.is_new else ""
        self._editor_box.border_title = Content(f"{name} · {self.owner}") + mark
        shown = ["Seatbelt", "values" if self.with_values else "parameters"]
        shown = ["bubblewrap"] if self.view == "bubblewrap" else shown
        if self.view == "whole":
            shown.append("with what is appended")
        if self.editing:
            shown.append("EDITING")
        self._editor_box.border_subtitle = Content(" · ".join(shown))
        told = (Content.styled(counted(n, level), _COLOURS[level]) for level, n in counts if n)
        self.finding_list.border_title = Content(" · ").join([Content("Lint"), *told])
        self.refresh_bindings()

    # Asking

    def on_input_changed(self) -> None:
        self._ask_question(scroll=True)

    def on_input_submitted(self) -> None:
        self._submitted = self.ask.input.value
        self._ask_question(scroll=True)

    def _ask_question(self, *, scroll: bool) -> None:
        question = self.ask.input.value
        # An analysis that finishes meanwhile asks again, and must not lose the wish to scroll.
        self._scrolls = scroll = scroll or self._scrolls
        # An operation that is half typed is no mistake yet.
        is_whole = question == self._submitted or " " in question.lstrip()
        if self.analysis and question.strip() and is_whole:
            work = partial(answer, self.analysis, question, in_mounts=self.view == "bubblewrap")
            self._asking.submit(work, partial(self._answered, scroll))
        else:
            self._asking.cancel()
            self._answered(False, None)

    def _answered(self, scroll: bool, found: Answer | None) -> None:
        in_profile = found.lines if found and self.view != "bubblewrap" else ()
        self.ask.show(found, appended=any(map(self._is_appended, in_profile)))
        if found and found.lines and scroll:
            self._scrolls = False
            if self.view == "bubblewrap":
                self.viewer.go_to(found.lines[-1])
            else:
                self.reveal(found.lines[-1])
        self._light()

    def _light(self) -> None:
        self.editor.light(self.ask.answer.lines, self.ask.answer.verdict)

    def _is_appended(self, line: int) -> bool:
        own_lines = self.source.code.rstrip("\n").count("\n") + 1
        return self.document.kind == "custom" and line > own_lines

    def reveal(self, line: int, column: int = 1) -> None:
        """Go to a line of the profile, which may be one of those appended to it."""
        before = self.editor
        view: View = "whole" if self._is_appended(line) else "source"
        if view != self.view:
            self.use(view, values=self.with_values)
        self.editor.go_to(line, column)
        if self.editor is not before:
            # Only then does it know its width, and so where its lines wrap.
            self.call_after_refresh(self.editor.go_to, line, column)

    # Findings and the summary

    def next_finding(self, step: int) -> None:
        places = sorted({(each.line, each.column) for each in self.findings[:_MAX_LISTED]})[::step]
        row, column = self.editor.cursor_location
        here = row + 1, column + 1
        ahead = (place for place in places if (place > here if step > 0 else place < here))
        self.reveal(*next(ahead, places[0]))
        self.screen.set_focus(self.editor)

    def on_text_area_selection_changed(self) -> None:
        row, column = self.editor.cursor_location
        here = [
            (abs(each.column - 1 - column), index)
            for index, each in enumerate(self.findings[:_MAX_LISTED])
            if each.line == row + 1
        ]
        if here and not self.finding_list.has_focus:
            self.finding_list.point_at(min(here)[1])

    def on_cursor_list_chosen(self, event: NoteList.Chosen) -> None:
        if isinstance(note := event.item, Note) and note.line:
            self.reveal(note.line, note.column)
            self.screen.set_focus(self.editor)
        elif event.source is self.summary:
            self.screen.set_focus(self.summary)
            self.read_summary(True)
