"""The Activity tab's rows and details. Untrusted text always comes after our own columns."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import fields
from functools import lru_cache
from typing import Any, NamedTuple

from textual.content import Content

from enclave_tui.base.text import command_line, short_path, visible
from enclave_tui.base.workspaces import workspace_name, worktree_name
from enclave_tui.decision.push import Push
from enclave_tui.panel.shared.request_text import spelled
from enclave_tui.protocol.log import Entry
from enclave_tui.protocol.log_filter import kind_name
from enclave_tui.protocol.log_reading import RunSummary, exit_status, parse

_LINE_CHARACTERS, _DETAIL_CHARACTERS = 300, 20_000
_LISTED_COMMITS = 20
_MUTED = "$text-muted"
_COLOURS = {
    "started": "bold $text-primary",
    "exited": "bold $text-primary",
    "asked": "$text-accent",
    "allowed": "$text-success",
    "denied": "$text-error",
    "refused": "$text-error",
    "notice": "$text-warning",
}
_ANSWERERS = {
    "rule": "a rule",
    "grant": "a grant",
    "judge": "the judge",
    "user": "you",
    "time-out": "time-out: nobody answered",
    "nobody": "nobody: no panel was open",
}
# These keys of an entry's data repeat its other fields, or are only for the program.
_NOT_SHOWN = frozenset(("id", "time", "operation", "state", "digest", "parts", "wildcard"))
_SAID_BY_KIND = {"write": "write ", "read": "read ", "network": "connect "}
_LABELS = {
    "workspace_code": "caution",
    "argv": "command",
    "dir": "folder",
    "env": "sets",
    "proposal": "to allow",
}

# A label, and its untrusted text.
Detail = tuple[str, str]
entry_of = lru_cache(maxsize=512)(parse)


class Granted(NamedTuple):
    workspace: str
    id: str
    scope: str
    kind: str
    summary: str
    created: float


def _safe(text: str, limit: int = _LINE_CHARACTERS) -> str:
    # The sign before a refusal's count is no symbol to spell out.
    return "×".join(map(spelled, text[:limit].split("×")))


def _what(kind: str, summary: str) -> str:
    return _safe(summary.removeprefix(_SAID_BY_KIND.get(kind, "")))


def _when(moment: float, *, wide: bool = False) -> str:
    then = time.localtime(moment)
    short = "%H:%M:%S" if then[:3] == time.localtime()[:3] else "%b %d"
    text = time.strftime("%b %d %H:%M:%S" if wide else short, then) if moment else ""
    return text.ljust(17 if wide else 9)


def _date(moment: float) -> str:
    return time.strftime("%a %Y-%m-%d %H:%M:%S", time.localtime(moment)) if moment else ""


def _status_style(status: int | None) -> str:
    return "$text-error" if status else _MUTED


def heading(*, wide: bool) -> str:
    start = f"{'when':<17}{'run':<8}" if wide else f"{'when':<9}"
    return f" {start}{'event':<10}{'by':<9}{'kind':<11}what"


def entry_line(line: bytes, *, wide: bool) -> Content:
    entry = entry_of(line)
    by, style = entry.by, "bold" if entry.by == "user" else _MUTED
    detail = entry.detail.removeprefix(f"{entry.event}: ")
    if (status := exit_status(entry)) is not None:
        by, style, detail = f"exit {status}", _status_style(status), ""
    harmless = (entry.data or {}).get("noise")
    return Content.assemble(
        (_when(entry.time, wide=wide) + (f"{visible(entry.run):<8}" if wide else ""), _MUTED),
        (f"{visible(entry.event):<9} ", _MUTED if harmless else _COLOURS.get(entry.event, _MUTED)),
        (f"{visible(by):<8} ", style),
        (f"{visible(kind_name(entry.kind)):<10} ", "$text-secondary"),
        (_what(entry.kind, entry.summary), _MUTED if harmless else ""),
        (f" · {_safe(detail)}" if detail else "", _MUTED),
    )


@lru_cache(maxsize=512)
def _place(workspace: str) -> str:
    return worktree_name(workspace) or short_path(workspace)


def run_line(run: RunSummary | None, here: str) -> Content:
    if not run:
        return Content.styled("All runs", "bold")
    style = "bold $text-success" if run.state == "live" else _status_style(run.status)
    on_host = run.started and run.started.detail.endswith(", host")
    mark = "bold reverse $error" if run.state == "live" else "$text-error"
    return Content.assemble(
        (_when(run.started.time if run.started else 0), _MUTED),
        (f"{run.outcome:<8} ", style),
        Content.assemble(("ON HOST", mark), " ") if on_host else "",
        _safe(run.command),
        (f"  in {_place(run.workspace)}" if run.workspace != here else "", _MUTED),
    )


def _lasts(grant: Granted) -> str:
    return "always" if grant.scope == "always" else "this run"


def grant_line(grant: Granted) -> Content:
    return Content.assemble(
        (f"{_lasts(grant):<9}", "$text-accent"),
        (f"{visible(kind_name(grant.kind)):<10} ", "$text-secondary"),
        _what(grant.kind, grant.summary),
    )


def entry_facts(entry: Entry) -> list[Detail]:
    facts = [(entry.event, entry.summary), ("detail", entry.detail)]
    facts += [("by", _ANSWERERS.get(entry.by, entry.by)), ("kind", kind_name(entry.kind))]
    rows = _push_facts(entry.data) if entry.kind == "push" and entry.data else []
    facts += rows
    for key, value in () if rows else (entry.data or {}).items():
        text = _as_text(key, value)
        if key not in _NOT_SHOWN and text not in (entry.summary, entry.detail):
            facts.append((_LABELS.get(key, key), text))
    return [*facts, ("when", entry.run and f"{_date(entry.time)}, in run {entry.run}")]


def _push_facts(data: Mapping[str, Any]) -> list[Detail]:
    """Return the rows of the push's card, or none if the log's entry isn't whole."""
    try:
        push = Push(**{each.name: data[each.name] for each in fields(Push) if each.name in data})
        return [(str(row.label), str(row.value)) for row in push.card(_LISTED_COMMITS)]
    except (TypeError, AttributeError):
        return []


def _as_text(key: str, value: object) -> str:
    if isinstance(value, list | dict) and all(isinstance(each, str) for each in value):
        return command_line(value) if key == "argv" else ", ".join(value)
    if isinstance(value, bool) or value is None:
        return "yes" if value else ""
    return value if isinstance(value, str) else json.dumps(value)


def run_facts(run: RunSummary) -> list[Detail]:
    ending = "still running" if run.state == "live" else "unknown: it was killed, or never started"
    if run.exited:
        ending = f"{_date(run.exited.time)}, {run.exited.detail}"
    return [
        ("command", run.command),
        ("run", f"{run.id}, in {workspace_name(run.workspace)}"),
        ("preset", run.started.detail if run.started else ""),
        ("started", _date(run.started.time) if run.started else ""),
        ("ended", ending),
    ]


def grant_facts(grant: Granted) -> list[Detail]:
    return [
        ("allows", grant.summary),
        ("kind", kind_name(grant.kind)),
        ("lasts", f"{_lasts(grant)}, in {workspace_name(grant.workspace)}"),
        ("given", f"{_date(grant.created)}, as grant {grant.id}"),
    ]


def facts_text(facts: Iterable[Detail], width: int, limit: int = _DETAIL_CHARACTERS) -> Content:
    """Lay the facts out. They are wrapped here, so that no text reaches the labels' column."""
    rows = []
    for label, text in facts:
        rest = len(text) - limit
        shown = Content(_safe(text, limit) + (f" ({rest:,} more characters)" if rest > 0 else ""))
        for number, row in enumerate(shown.wrap(max(width - 11, 10)) if text else ()):
            rows.append(
                Content.assemble((f"{'' if number else visible(label)[:10]:<11}", _MUTED), row)
            )
    return Content("\n").join(rows)
