"""The strip of panes, which is drawn in the top border of the current one."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from textual.content import Content

from enclave_tui.base.text import visible
from enclave_tui.widgets.keys import clickable

HOST_MARK = Content.styled(" ON HOST: NO SANDBOX ", "bold reverse $error")
_NAME_COLUMNS = 16
_KEYS = Content.styled(" new  [ ] switch", "$text-muted not bold")
_DIVIDER = Content.styled("│", "$text-disabled not bold")
_STATES = {
    "working": Content.styled("working", "$text-accent not bold"),
    "idle": Content.styled("idle", "$text-muted not bold"),
    "waiting": Content.styled(" needs you ", "bold reverse $text-warning"),
    "finished": Content.styled("finished", "bold $text-success"),
}


class Label(NamedTuple):
    title: str
    workspace: str
    waiting: int = 0
    rang: bool = False
    on_host: bool = False
    status: int | None = None
    # A key of _STATES.
    state: str = ""


def strip(labels: Sequence[Label], current: int, width: int) -> Content:
    """Draw the strip. To fit, it drops the folders, then the panes furthest from the current."""
    if len(labels) == 1:
        host = [HOST_MARK] if labels[0].on_host else []
        parts = [Content(labels[0].title), *host, _state(labels[0]), _DIVIDER, _new("+ new pane")]
        return Content(" ").join(filter(None, parts))
    for folders in (True, False):
        tabs = [_tab(each, n, n == current, folders) for n, each in enumerate(labels)]
        for line in (_joined(tabs) + _KEYS, _joined(tabs)):
            if line.cell_length <= width:
                return line
    first, end = 0, len(labels)
    while line.cell_length > width and end - first > 1:
        if current - first > end - 1 - current:
            first += 1
        else:
            end -= 1
        before = [_more(labels[:first], first - 1, "‹{}")] if first else []
        after = [_more(labels[end:], end, "{}›")] if labels[end:] else []
        line = _joined([*before, *tabs[first:end], *after])
    return line


def _state(label: Label) -> Content:
    """Say what the pane is doing, unless a request holds it up."""
    return Content() if label.waiting else _STATES.get(label.state, Content())


def _new(words: str) -> Content:
    return clickable(Content.styled(words, "$text-muted not bold"), "app.new_pane")


def _joined(tabs: Sequence[Content]) -> Content:
    return _DIVIDER.join([*tabs, _new(" +")])


def _waiting(count: int) -> Content:
    return Content.styled(f" ● {count} ", "bold reverse $text-warning") if count else Content()


def _more(hidden: Sequence[Label], nearest: int, form: str) -> Content:
    words = Content.styled(f" {form.format(len(hidden))} ", "$text-muted")
    waiting = _waiting(sum(label.waiting or int(label.state == "waiting") for label in hidden))
    return clickable(words + waiting, f"app.show_pane({nearest}, True)")


def _tab(label: Label, number: int, is_current: bool, with_folder: bool) -> Content:
    words = (
        [label.title, visible(os.path.basename(label.workspace))] if with_folder else [label.title]
    )
    name = " · ".join(Content(word).truncate(_NAME_COLUMNS, ellipsis=True).plain for word in words)
    style = "bold reverse $primary" if is_current else "$text-muted not bold"
    show = f"app.show_pane({number}, True)"
    close = clickable(Content.styled("× " if is_current else "", style), "app.close_pane")
    title, marks = Content.styled(f" {name} ", style), Content()
    if label.on_host:
        marks += Content.styled(" HOST ", "bold reverse $error")
    if label.status is not None and not is_current:
        ended = ("failed ", "$text-error") if label.status else ("done ", "$text-success")
        marks += Content.styled(*ended)
    elif state := _state(label):
        marks += Content.assemble(" " if is_current else "", state, " ")
    elif label.rang:
        marks += Content.styled("rang ", "bold $text-warning")
    return clickable(title, show) + close + clickable(marks + _waiting(label.waiting), show)
