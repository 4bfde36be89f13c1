"""Fits a profile's summary into its box."""

from itertools import cycle, islice

from textual.content import Content

from enclave_tui.base.text import visible
from enclave_tui.panel.profile.summary import MAX_IN_GROUP, Group
from enclave_tui.widgets.keys import clickable
from enclave_tui.widgets.note_list import Note, NoteList
from enclave_tui.widgets.textual_internals import set_titles

_ROOMY = 24


class SummaryList(NoteList):
    DEFAULT_CSS = "SummaryList.stale { text-opacity: 55%; }"

    def __init__(self) -> None:
        super().__init__()
        self.add_class("box")
        self.border_title = "Summary"
        self._groups: list[Group] = []
        self._trouble = ""
        self._in_full = self.auto_links = False

    def show_groups(self, groups: list[Group], trouble: str) -> None:
        """While the text has an error, the last summary stays."""
        self._groups, self._trouble = groups or self._groups, trouble
        self._fit()

    def forget(self) -> None:
        self._groups = []

    def show_in_full(self, in_full: bool) -> None:
        if in_full != self._in_full:
            self._in_full = in_full
            self._fit()
            self.point_at(0)

    def action_list_all(self) -> None:
        self.post_message(self.Chosen(self, None))

    def on_resize(self) -> None:
        self._fit()

    def _fit(self) -> None:
        stale = bool(self._groups and self._trouble)
        self.set_class(stale, "stale")
        subtitle = "before the error" if stale else "" if self._in_full else "s lists all"
        set_titles(self, subtitle=clickable(Content(subtitle), "list_all"))
        if not self._groups:
            self.show([Note("", "", visible(self._trouble), "$text-muted")])
        elif self._in_full:
            self.show(self._laid_out([(g, g.notes[:MAX_IN_GROUP], g.notes) for g in self._groups]))
        else:
            self.show(self._in_brief())

    def _in_brief(self) -> list[Note]:
        """The groups take turns at the rows that there are, so that every heading is in sight."""
        height = self.size.height
        groups = [g for g in self._groups if height > 18 or not g.is_exception]
        free = height - len(self._laid_out([(group, [], []) for group in groups]))
        shown: list[list[Note]] = [[] for _ in groups]
        for group, notes in islice(cycle(zip(groups, shown, strict=True)), height * len(groups)):
            for note in group.in_brief[len(notes) : len(notes) + 1]:
                most = height // 8 + (2 if group is groups[0] else 1)
                if (rows := len([*self.parts(note)])) > min(free, most):
                    note, rows = note._replace(wraps=False), 1
                if rows <= free:
                    notes.append(note)
                    free -= rows
        return self._laid_out([(g, n, g.in_brief) for g, n in zip(groups, shown, strict=True)])

    def _laid_out(self, parts: list[tuple[Group, list[Note], list[Note]]]) -> list[Note]:
        notes: list[Note] = []
        for group, shown, every in parts:
            if notes and not group.is_exception and self.size.height >= _ROOMY:
                notes.append(Note("", ""))
            more = f"  +{len(every) - len(shown):,} more" if len(every) > len(shown) else ""
            notes += [group.heading._replace(text=more, style="$text-muted"), *shown]
        return notes
