"""Words a request's card, and fits it into the room that it has."""

import os
import textwrap
import time
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from textual.content import Content

from enclave_tui.base.text import counted, shortened
from enclave_tui.decision.kinds import CommandLine
from enclave_tui.decision.request import Request
from enclave_tui.decision.subject import Detail, Tone
from enclave_tui.panel.shared.request_text import (
    LABEL_WIDTH,
    TextRow,
    labelled,
    size_of,
    spelled,
    words_of,
    wrapped,
)
from enclave_tui.panel.shared.wording import run_name
from enclave_tui.protocol.control_client import Asked
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.protocol.restarts import restart_notice
from enclave_tui.widgets.fitting import spread

_STYLES: dict[Tone, str] = {
    "plain": "",
    "subject": "bold",
    "good": "$text-success",
    "warning": "$text-warning",
    "bad": "$text-error",
    "danger": "bold $text-error",
    "muted": "$text-muted",
}
_MAX_PARTS = 200
_MIN_VALUE_WIDTH = 8


class Field(NamedTuple):
    label: str
    words: list[str]
    style: str = ""
    # Prose is not quoted.
    quote: bool = True
    # It explains the request, and an answer allows nothing in it.
    is_remark: bool = False

    def rows(self, width: int) -> Iterator[TextRow]:
        return wrapped(self.words, max(_MIN_VALUE_WIDTH, width - LABEL_WIDTH), quote=self.quote)

    def lines(self, width: int) -> Iterator[Content]:
        for index, row in enumerate(self.rows(width)):
            yield labelled("" if index else self.label, row, self.style)


class Body(NamedTuple):
    lines: list[Content]
    # Whether something that an answer would allow is out of sight.
    cut: bool


def prose(label: str, text: str, style: str = "") -> Field:
    return Field(label, words_of(text[:2000]), style, quote=False, is_remark=True)


def path_field(label: str, path: str, style: str = "") -> Field:
    home = os.path.expanduser("~")
    short = f"~{path[len(home) :]}" if f"{path}/".startswith(f"{home}/") else path
    plain = len(path) < 1000 and spelled(path) == path and not set(path) & set(" '\\$")
    return Field(label, [short], style, quote=not plain)


def restart_field(run: RunInfo) -> Field:
    """Return the notice of a restart. It is no remark, so a card can't cut it short."""
    return Field("restart", words_of(restart_notice(run)), "$text-warning", quote=False)


def origin(run: RunInfo, workspace: str) -> list[Field]:
    """Return a field for the run's folder, unless that is `workspace`."""
    return [] if run.workspace == workspace else [path_field("from", run.workspace, "$text-accent")]


def fields(asked: Asked, workspace: str, *, most_parts: int = _MAX_PARTS) -> list[Field]:
    """Return the card's fields, the subject first."""
    run, request = asked
    found = [*map(_field, request.subject.card(most_parts))]
    if request.needs_restart:
        found.append(restart_field(run))
    found += origin(run, workspace)
    if most_parts and _is_a_parts_reason(request):
        return found
    return [*found, prose("why", request.reason, "$text-muted")]


def _is_a_parts_reason(request: Request) -> bool:
    """Tell whether the row of a command in the line gives the reason already."""
    parts = request.subject.parts if isinstance(request.subject, CommandLine) else ()
    return any(request.reason == f"{shortened(text, 80)}: {reason}" for text, _, reason in parts)


def _field(detail: Detail) -> Field:
    label, value, style = detail.label, detail.value, _STYLES[detail.tone]
    if not isinstance(value, str):
        return Field(label, list(value), style)
    match detail.form:
        case "path":
            return path_field(label, value, style)
        case "remark":
            return prose(label, value, style)
        case "line":
            return Field(label, words_of(value), style, quote=False)
        case "name" | "words":
            return Field(label, [value], style, quote=detail.form == "words")


def countdown(asked: Asked) -> str:
    minutes, seconds = divmod(max(0, round(asked.request.deadline - time.time())), 60)
    return f"{minutes}:{seconds:02}"


def titles(asked: Asked) -> list[Content]:
    """Say what is asked and by whom, then a warning if that is a host run."""
    who = Content(spelled(run_name(asked.run.command))).truncate(14, ellipsis=True)
    host = Content.styled(" ASKED BY A RUN WITH NO SANDBOX ", "bold reverse $error")
    return [
        Content.styled(asked.request.subject.heading, "bold $text-warning"),
        who,
        *([host] if asked.run.backend == "host" else []),
    ]


def heading(asked: Asked, width: int) -> list[Content]:
    kind, who, *warning = titles(asked)
    right = Content.assemble(who, (f" {countdown(asked)}", "$text-muted"))
    return [spread(kind, right, width), *warning]


def body(found: list[Field], width: int, height: int) -> Body:
    """Fit the fields into a box. Each keeps a row, and they share the rest evenly."""
    rows = [list(islice(field.rows(width), max(1, height) + 1)) for field in found]
    counts = _counts(found, rows, height)
    if any(n < len(r) and not f.is_remark for f, r, n in zip(found, rows, counts, strict=True)):
        counts = _counts(found, rows, height - 1)
    lines, hidden = [], 0
    for field, field_rows, count in zip(found, rows, counts, strict=True):
        for index, row in enumerate(field_rows[:count]):
            lines.append(labelled("" if index else field.label, row, field.style))
        if count < len(field_rows):
            if not field.is_remark:
                hidden += max(1, size_of(field.words) - field_rows[count - 1].shown - 1)
            lines[-1] = lines[-1].truncate(width - 1) + Content.styled("…", "reverse $warning")
    if hidden:
        lines.append(Content.styled(f"{hidden:,} more characters not shown", "$text-warning"))
    return Body(lines, cut=bool(hidden) or width < LABEL_WIDTH + _MIN_VALUE_WIDTH)


def _counts(found: list[Field], rows: list[list[TextRow]], height: int) -> list[int]:
    """Count each field's rows. Remarks get those that are left."""
    wanted = [len(each) for each in rows]
    least = [min(1, each) for each in wanted]
    needed = [one if f.is_remark else n for f, one, n in zip(found, least, wanted, strict=True)]
    return _shares(_shares(least, needed, height), wanted, height)


def _shares(start: list[int], wanted: list[int], height: int) -> list[int]:
    counts, spare = list(start), height - sum(start)
    while spare > 0 and counts != wanted:
        for index, each in enumerate(wanted):
            if spare > 0 and counts[index] < each:
                counts[index] += 1
                spare -= 1
    return counts


def covers(asked: Asked, prefix: int, width: int) -> list[Content]:
    """Show what a widened grant would cover, which is the main field of its own card."""
    if not prefix:
        return []
    granted, is_prefix = asked.request.subject.widened(prefix)
    words = _field(granted.card(0)[0])._replace(label="s, A", style="bold $text-accent")
    if not is_prefix:
        return list(words.lines(width))
    rows = list(islice(words.rows(width), 3))
    if len(rows) > 2:
        rows = [TextRow(f"the first {counted(prefix, 'word')}", False, 0)]
    lines = [labelled("" if n else "s, A", row, words.style) for n, row in enumerate(rows)]
    ending = textwrap.wrap("with any more arguments", max(_MIN_VALUE_WIDTH, width - LABEL_WIDTH))
    return lines + [labelled("", TextRow(text, False, 0), "$text-accent") for text in ending]
