"""Summarises what a profile leaves writable, reachable and hidden, and what an edit changes."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import cycle, islice
from typing import NamedTuple

from textual.content import Content

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.locations import project_cache
from enclave_tui.base.text import visible
from enclave_tui.panel.profile.analysis import ProfileAnalysis
from enclave_tui.panel.shared.policy_words import Fact, network_facts, review_facts
from enclave_tui.sbpl.summary import SummaryLine
from enclave_tui.widgets.keys import clickable
from enclave_tui.widgets.note_list import Note, NoteList
from enclave_tui.widgets.textual_internals import set_titles

MAX_IN_GROUP = 500
_TONES = {"plain": "", "refusal": "$text-error", "warning": "$text-warning"}
# What goes without saying when it is denied, or for reading, allowed.
_GENERAL = ("everything", "any address", "any unix socket", "listening on any address")
_OPPOSITES = ("not writable", "unreachable", "blocked", "readable")
_PLAIN = ("writable", "reachable", "allowed", "hidden")
_LOOSER = ("now writable", "no longer hidden", "now reachable", "now allowed", "now partly")
# Rules with these comments are about the user's own paths, which are then named one by one.
_OF_THE_USER = ("filesystem.", "network.", "sandbox.", "toolchains.", "a grant", "the workspace")
_ROOMY = 24


class Group(NamedTuple):
    heading: Note
    notes: list[Note]
    # The same, with each of our own rules as one note.
    in_brief: list[Note]

    @property
    def is_exception(self) -> bool:
        return self.heading.label.startswith(" ")


def groups_of(analysis: ProfileAnalysis) -> list[Group]:
    summary, parameters = analysis.summary, analysis.subject.parameters
    if not summary:
        return []
    groups, comments = [], _our_comments(analysis)
    network, review = _facts(analysis)
    if analysis.changes:
        changes = [_change(each, parameters) for each in analysis.changes[:MAX_IN_GROUP]]
        groups.append(Group(Note("Your edit", "bold $text-accent"), changes, changes))
    for title, colour, entries in (
        ("Writable", "$text-success", summary.writable),
        ("Reachable", "$text-primary", summary.reachable),
        ("Hidden", "$text-error", summary.hidden),
    ):
        main, exceptions = _notes(entries, parameters)
        brief = _merged(main, comments)
        if title == "Reachable" and network:
            # The generated rules for addresses only lead to the proxy and to these ports.
            own = [n for n in brief if analysis.subject.kind == "custom" or "socket" in n.text]
            main, brief = [*_told(network, in_full=True), *main], [*_told(network), *own]
        nothing = [Note("  ", "", "nothing", "$text-muted")]
        groups.append(Group(Note(title, f"bold {colour}"), main or nothing, brief or nothing))
        if exceptions:
            heading = Note(" but not", "italic $text-muted")
            groups.append(Group(heading, exceptions, _merged(exceptions, comments)))
    if review:
        heading = Note("Review", "bold $text-accent")
        groups.append(Group(heading, _told(review, in_full=True), _told(review)))
    return groups


def _facts(analysis: ProfileAnalysis) -> tuple[list[Fact], list[Fact]]:
    """Return the network and review rules beside the profile. An opened file has neither."""
    policy, boundary = analysis.policy, analysis.subject.boundary
    if not (policy and analysis.decider) or analysis.subject.kind == "file":
        return [], []
    try:
        grants = boundary.grants()
    except (EnclaveError, OSError) as error:
        return [Fact(visible(str(error)), "warning")], []
    network = list(network_facts(policy, grants))
    if policy.system == "darwin" and policy.settings.custom_profile:
        # There it runs as it is, and may shut the way to the proxy or to the open network.
        way = f"localhost:{policy.proxy_port}" if policy.network != "open" else "example.com:443"
        if analysis.decider.decide("network-outbound", f"tcp:{way}").verdict != "allow":
            network = []
    return network, list(
        review_facts(policy, grants, boundary.live.review if boundary.live else "")
    )


def _told(facts: Iterable[Fact], *, in_full: bool = False) -> list[Note]:
    notes = []
    for text, tone, members in facts:
        notes.append(Note("  ", "", text, _TONES[tone]))
        notes += (Note("    ", "", each, "$foreground 70%") for each in members if in_full)
    return notes


def _our_comments(analysis: ProfileAnalysis) -> dict[int, str]:
    """Map each line that we generated to the comment above its rule."""
    subject, comments, comment = analysis.subject, {}, ""
    if subject.kind == "file":
        return {}
    first = subject.text.rstrip("\n").count("\n") + 2
    for number, line in islice(enumerate(subject.whole().split("\n"), 1), first - 1, None):
        comment = line[2:] if line.startswith("; ") else comment if line else ""
        if comment and not comment.startswith(_OF_THE_USER):
            comments[number] = visible(comment)
    return comments


def _merged(notes: list[Note], comments: Mapping[int, str]) -> list[Note]:
    """List the user's own paths, then one note for each of our rules, the largest first."""
    counts = Counter(comments[note.line] for note in notes if note.line in comments)
    lines = {comments[note.line]: note.line for note in notes if note.line in comments}
    own = (note for note in notes if note.line not in comments)
    ours = (
        Note("  ", "", name, "$foreground 70%", lines[name]) for name, _ in counts.most_common()
    )
    return [*own, *ours]


def _notes(
    entries: Sequence[SummaryLine], parameters: Mapping[str, str]
) -> tuple[list[Note], list[Note]]:
    main: list[Note] = []
    exceptions: list[Note] = []
    for state, what, line in entries:
        is_exception = state.removeprefix("maybe ") in _OPPOSITES
        if is_exception and what in _GENERAL:
            continue
        text = _shortened(what, parameters)
        if state not in (*_PLAIN, *_OPPOSITES):
            text = f"{state}: {text}"
        (exceptions if is_exception else main).append(Note("  ", "", text, line=line or 0))
    # The workspace is what people look for first.
    return sorted(main, key=lambda note: note.text != "the workspace"), exceptions


def _change(change: str, parameters: Mapping[str, str]) -> Note:
    mark, colour = " · ", "$text-muted"
    if change.startswith(_LOOSER):
        mark, colour = " + ", "$text-warning"
    elif change.startswith(("no longer", "now hidden")):
        mark, colour = " - ", "$text-success"
    return Note(mark, f"bold {colour}", _shortened(change, parameters), colour)


@lru_cache(maxsize=4)
def _short_names(workspace: str, run_folder: str, home: str) -> list[tuple[str, str, str]]:
    """List each well-known folder, what it is called, and how a path inside it starts."""
    return [
        (workspace, "the workspace", "."),
        (f"{run_folder}/tmp", "$TMPDIR", "$TMPDIR"),
        (run_folder, "this run's folder", "this run's folder"),
        (project_cache(workspace), "this project's caches", "this project's caches"),
        (home, "~", "~"),
    ]


def _shortened(text: str, parameters: Mapping[str, str]) -> str:
    text = text.replace(f"socket {parameters['RUNDIR']}", "this run's own sockets")
    text = re.sub(rf"localhost, port {re.escape(parameters['PROXY_PORT'])}\b", "the proxy", text)
    text = text.replace("socket /private/var/run/mDNSResponder", "DNS")
    for folder, alone, start in _short_names(*map(parameters.get, ("WORKDIR", "RUNDIR", "HOME"))):
        if folder in text:
            text = re.sub(rf"(?<!\S){re.escape(folder)}(?=/)", start, text)
            text = re.sub(rf"(?<!\S){re.escape(folder)}(?=$| \(itself\)$)", alone, text)
    return visible(text[:1000])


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
        """Show a new summary. While the text has an error, the last one stays."""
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
        """Share the rows among the groups, so that every heading is in sight."""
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
