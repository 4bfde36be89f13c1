"""Draws the header, the tab bar, the footer and the window's title."""

import os
import time
from collections.abc import Callable, Sequence
from typing import Any

from textual.app import App
from textual.content import Content
from textual.timer import Timer

from enclave_tui.base.text import counted, short_path, shortened, visible
from enclave_tui.panel.run.pane import Pane
from enclave_tui.panel.run.pane_strip import HOST_MARK
from enclave_tui.panel.shared.change_counts import ChangeCounts
from enclave_tui.panel.shared.session import Session
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.sandbox.availability import backend_name
from enclave_tui.widgets.bars import KeyBar, StatusBar, TabBar
from enclave_tui.widgets.keys import clickable
from enclave_tui.widgets.textual_internals import write_to_terminal

BELL_SECONDS, TELL_SECONDS = 3, 3
_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;0t", "\x1b[23;0t"
_NETWORKS = {"open": "open network", "none": "no network"}
_REVIEWERS = {"on": "you review", "auto": "judge reviews"}
_MEANS = {"hooks": "by hooks", "execve": "at exec"}


class Attention:
    """Sets the window's title and rings the bell, for a user who is in another window."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._title = ""
        self._rang_at = float("-inf")

    def set_title(self, title: str) -> None:
        if title != self._title:
            write_to_terminal(self._app, "" if self._title else _SAVE_TITLE)
            self._title = title
            self.repeat_title()

    def repeat_title(self) -> None:
        if self._title:
            write_to_terminal(self._app, f"\x1b]2;{visible(self._title)}\x1b\\")

    def restore_title(self) -> None:
        if self._title:
            # A terminal that keeps no stack of titles falls back to its own on an empty one.
            write_to_terminal(self._app, f"\x1b]2;\x1b\\{_RESTORE_TITLE}")
            self._title = ""

    def ring(self) -> None:
        if time.monotonic() - self._rang_at >= BELL_SECONDS:
            self._rang_at = time.monotonic()
            self._app.bell()


class Chrome:
    def __init__(self, app: App[Any], changes: ChangeCounts, tabs: Sequence[str]) -> None:
        self.attention, self._changes = Attention(app), changes
        self.header, self.tab_bar, self.footer = StatusBar(), TabBar(tabs), KeyBar()
        self.tab_bar.active = tabs[0]
        self._show_again: Callable[[], None] | None = None
        self._told: tuple[Content, Timer] | None = None

    def tell(self, words: str) -> None:
        """Show a few words in the footer for a moment. A toast could cover a card."""
        if self._told:
            self._told[1].stop()
        timer = self.footer.set_timer(TELL_SECONDS, self._stop_telling)
        self._told = Content.styled(f" {words} ", "bold reverse $text-warning"), timer
        self._on_changes(False)

    def _stop_telling(self) -> None:
        self._told = None
        self._on_changes(False)

    def _on_changes(self, has_new_warning: bool) -> None:
        if has_new_warning:
            self.attention.ring()
        if self._show_again:
            self._show_again()

    def show(self, pane: Pane, waiting: int, *, zoomed: bool) -> None:
        if not self._show_again:
            self._changes.changed.subscribe(pane.app, self._on_changes, immediate=True)
        self._show_again = lambda: self.show(pane, waiting, zoomed=zoomed)
        workspace = pane.session.selection.workspace
        states = boundary(pane.session, pane.run, usable=not pane.preflight.unavailable)
        on_host = states[0].plain.startswith(HOST_MARK.plain)
        alarm, badge = loss_badge(self._changes, workspace), waiting_badge(waiting)
        badge = Content(" ").join(filter(None, [alarm, badge]))
        count = Content() if alarm else changes_badge(self._changes, workspace)
        worktree = pane.session.worktree and f" [{visible(pane.session.worktree)}]"
        self.header.place = short_path(pane.session.project) + worktree
        self.header.states, self.header.alert = states, count + badge
        self.header.set_class(on_host, "host")
        # Zooming hides the header, so the footer takes over what must never be missed.
        marks = filter(None, [HOST_MARK if on_host else None, self.tab_bar.alert, badge])
        told = self._told[0] if self._told else Content()
        alerts = [*(marks if zoomed else []), told or focus_badge(pane)]
        self.footer.alert = Content(" ").join(filter(None, alerts))
        title = f"enclave: {visible(os.path.basename(workspace))}"
        self.attention.set_title(f"● {waiting} waiting · {title}" if waiting else title)


def boundary(session: Session, run: RunInfo | None, *, usable: bool) -> list[Content]:
    """Describe the pane's run, or else the next one, in forms from the longest to the shortest."""
    if run:
        review = _review(run.guard, bool(run.review), run.review)
        traced = Content.styled(" · tracing" if run.trace else "", "$text-accent")
        return [form + traced for form in _forms(run.preset, run.backend, run.network, review)]
    if session.problem and not session.live_settings:
        return [Content.styled("the settings don't load", "bold $text-error")]
    settings = session.live_settings or session.settings
    sandboxed = settings["sandbox.enabled"]
    if sandboxed and not usable and settings["sandbox.availability"] == "required":
        problem = Content.styled("no usable sandbox", "bold $text-error")
        return [Content(f"{visible(settings.label)} · ") + problem]
    review = _review(settings["guard.mode"], bool(settings["guard.denied_commands"]), "")
    backend = backend_name(sandboxed and usable)
    return _forms(settings.label, backend, settings["network.mode"], review)


def _review(mode: str, has_rules: bool, means: str) -> list[Content]:
    """Say who reviews commands, and then by what means."""
    if means == "unavailable":
        return [Content.styled(" REVIEW UNAVAILABLE ", "bold reverse $warning")]
    who = _REVIEWERS.get(mode, "deny rules only" if has_rules else "no review")
    return [Content.styled(words, "$text-muted") for words in (who, _MEANS.get(means)) if words]


def _forms(label: str, backend: str, network: str, review: list[Content]) -> list[Content]:
    words = () if backend == "host" else (backend, _NETWORKS.get(network, network))
    facts, who = [Content.styled(each, "$text-muted") for each in words], review[:1]
    forms = (facts + review, facts + who, facts[1:] + who)
    return [_describe(label, backend, form) for form in forms]


def _describe(label: str, backend: str, facts: list[Content]) -> Content:
    name = Content.styled(visible(label), "$text-success")
    if backend == "host":
        name = Content.assemble(HOST_MARK, f" {visible(label)}")
    return Content.styled(" · ", "$text-muted").join([name, *facts])


def focus_badge(pane: Pane) -> Content:
    """Say where the keys go, while a command in sight could get them."""
    if not (pane.running and pane.is_in_sight):
        return Content()
    if pane.screen.focused is pane.terminal:
        return Content.styled(f" TYPING IN {shortened(pane.title, 12)} ", "bold reverse $primary")
    badge = Content.styled(" PANEL KEYS ", "bold reverse $text-warning")
    return clickable(badge, "app.switch_focus('pane')")


def feed_badge(blocked: int, warnings: int) -> Content:
    badge = Content()
    if warnings:
        words = f" ! {counted(warnings, 'warning')} "
        badge += Content.styled(f" ! {warnings} " if blocked else words, "bold $text-warning")
    if blocked:
        badge += Content.styled(f" ✗ {blocked:,} blocked ", "bold $text-error on $error 20%")
    return clickable(badge, "app.show_box('blocked')")


def waiting_badge(count: int) -> Content:
    badge = Content.styled(f" ● {count} waiting ", "bold reverse $text-warning")
    return clickable(badge, "app.show_box('queue')") if count else Content()


def changes_badge(changes: ChangeCounts, workspace: str) -> Content:
    if not ((count := changes.counts.get(workspace)) and count.total):
        return Content()
    badge = Content.styled(f" {counted(count.total, 'change')} ", "$text-accent")
    return clickable(badge, "app.show_tab('changes')")


def loss_badge(changes: ChangeCounts, workspace: str) -> Content:
    """Warn of the latest mass deletion or lost history, in whichever workspace it was."""
    if not changes.unseen:
        return Content()
    (place, _), warnings = next(reversed(changes.unseen.items()))
    where = "" if place == workspace else f"{shortened(visible(os.path.basename(place)), 10)}: "
    words = f" ! {shortened(where + visible(warnings[0]), 32)} "
    return clickable(Content.styled(words, "bold reverse $text-error"), "app.show_tab('changes')")
