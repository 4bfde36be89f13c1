"""What a request's card says, in the room that it has."""

import os
import textwrap
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from textual.content import Content

from enclave_tui.decision.request import HostCommand
from enclave_tui.panel.shared.request_text import (
    LABEL_WIDTH,
    Row,
    labelled,
    size_of,
    spelled,
    words_of,
    wrapped,
)
from enclave_tui.panel.shared.wording import counted, run_name
from enclave_tui.protocol.control_client import Asked
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.widgets.fitting import spread

_HEADINGS = {
    "unboxexec": "RUN ON HOST",
    "write": "ALLOW WRITING",
    "network": "CONNECT",
    "command": "RUN COMMAND",
    "open": "OPEN IN BROWSER",
}
_SOURCES = {"claude": "Claude Code's hook", "opencode": "OpenCode's plugin"}
_VERDICTS = {"allow": ("ok", "$text-success"), "deny": ("denied", "$text-error")}
_MAX_PARTS = 200
# Each press of `w` drops a word from the end, and nobody presses it more often than this.
_MAX_PREFIX = 8
_USUAL_TIMEOUT = HostCommand._field_defaults["timeout"]
_MIN_VALUE_WIDTH = 8


class Field(NamedTuple):
    label: str
    words: list[str]
    style: str = ""
    # Prose is not quoted.
    quote: bool = True
    # It explains the request, and an answer allows nothing in it.
    is_remark: bool = False

    def rows(self, width: int) -> Iterator[Row]:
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


def origin(run: RunInfo, workspace: str) -> list[Field]:
    """The run's folder, unless that is `workspace`."""
    return [] if run.workspace == workspace else [path_field("from", run.workspace, "$text-accent")]


def fields(asked: Asked, workspace: str, *, most_parts: int = _MAX_PARTS) -> list[Field]:
    """The subject comes first."""
    run, request = asked
    details = request.details
    match request.kind:
        case "unboxexec":
            found = _host_command_fields(HostCommand(**details))
        case "command":
            found = _command_fields(details, most_parts)
        case "write":
            found = [path_field("write", details["path"], "bold")]
            if danger := details.get("danger"):
                found.append(prose("danger", danger, "bold $text-error"))
        case "network":
            port = Field("port", [str(details["port"] or "80 and 443")], quote=False)
            found = [Field("host", [details["host"]], "bold", quote=False), port]
        case "open":
            found = _page_fields(details)
        case _:
            found = [Field("asks", [request.summary], "bold")]
    return [*found, *origin(run, workspace), prose("why", request.reason, "$text-muted")]


def _host_command_fields(command: HostCommand) -> list[Field]:
    found = [
        Field("run", command.argv, "bold"),
        path_field("program", command.program),
        path_field("in", command.dir),
    ]
    if command.env:
        variables = [f"{name}={value}" for name, value in command.env.items()]
        found.append(Field("env", variables, "$text-warning"))
    if command.timeout != _USUAL_TIMEOUT:
        found.append(Field("timeout", [f"{command.timeout:g} s"], quote=False))
    return found


def _command_fields(details: dict[str, Any], most_parts: int) -> list[Field]:
    if argv := details["argv"]:
        found = [Field("run", argv, "bold")]
    else:
        found = [Field("run", words_of(details["line"]), "bold", quote=False)]
    found.append(path_field("in", details["dir"]))
    if source := _SOURCES.get(details["source"]):
        found.append(prose("via", source))
    # A lone part would only repeat the line and the reason.
    parts = details["parts"] if len(details["parts"]) > 1 else []
    # The row that would count them may as well show the last one.
    shown = parts if len(parts) <= most_parts + 1 else sorted(parts, key=_is_allowed)[:most_parts]
    for text, verdict, reason in shown:
        # The verdict stands among the labels, where the line's own text can't forge one.
        label, style = _VERDICTS.get(verdict, ("asks", "$text-warning"))
        found.append(
            prose(label, text if verdict == "allow" else f"{text[:500]} ({reason})", style)
        )
    if len(shown) < len(parts):
        rest = f"{len(parts) - len(shown):,} {'more ' * bool(shown)}in the full view"
        found.append(prose("parts", rest, "$text-muted"))
    return found


def _is_allowed(part: list[str]) -> bool:
    return part[1] == "allow"


def _page_fields(details: dict[str, Any]) -> list[Field]:
    from urllib.parse import urlsplit

    try:
        site = urlsplit(details["url"]).hostname or ""
    except ValueError:
        site = ""
    found = [Field("site", [site], "bold"), Field("page", [details["url"]], quote=False)]
    if port := details["port"]:
        span = "run" if site in ("localhost", "127.0.0.1", "::1") else "login"
        found.append(prose("reply", f"publishes port {port} for the {span}"))
    return found


def countdown(asked: Asked) -> str:
    minutes, seconds = divmod(max(0, round(asked.request.deadline - time.time())), 60)
    return f"{minutes}:{seconds:02}"


def titles(asked: Asked) -> list[Content]:
    """What is asked and by whom, then a warning if that is a host run."""
    kind = _HEADINGS.get(asked.request.kind, asked.request.kind.upper())
    who = Content(spelled(run_name(asked.run.command))).truncate(14, ellipsis=True)
    host = Content.styled(" ASKED BY A RUN WITH NO SANDBOX ", "bold reverse $error")
    return [
        Content.styled(kind, "bold $text-warning"),
        who,
        *[host] * (asked.run.backend == "host"),
    ]


def heading(asked: Asked, width: int) -> list[Content]:
    kind, who, *warning = titles(asked)
    right = Content.assemble(who, (f" {countdown(asked)}", "$text-muted"))
    return [spread(kind, right, width), *warning]


def body(found: list[Field], width: int, height: int) -> Body:
    """Every field keeps a row. The rest are shared evenly, so that none can crowd another out."""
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


def _counts(found: list[Field], rows: list[list[Row]], height: int) -> list[int]:
    """Remarks get the rows that are left."""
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


def widest_prefix(asked: Asked) -> int:
    """What the first `w` makes `Answer.prefix`; 0 when the request can't be widened."""
    details = asked.request.details
    return 1 if details.get("wildcard") else min(len(details.get("argv") or ()), _MAX_PREFIX)


def covers(asked: Asked, prefix: int, width: int) -> list[Content]:
    """What a widened grant would cover. Of a command, it is the start of the words on the card."""
    details = asked.request.details
    if not prefix:
        return []
    if wildcard := details.get("wildcard"):
        return list(Field("s, A", [wildcard], "bold $text-accent", quote=False).lines(width))
    words = Field("", details["argv"][:prefix], "bold $text-accent")
    rows = list(islice(words.rows(width), 3))
    if len(rows) > 2:
        rows = [Row(f"the first {counted(prefix, 'word')}", False, 0)]
    lines = [labelled("" if n else "s, A", row, words.style) for n, row in enumerate(rows)]
    ending = textwrap.wrap("with any more arguments", max(_MIN_VALUE_WIDTH, width - LABEL_WIDTH))
    return lines + [labelled("", Row(text, False, 0), "$text-accent") for text in ending]
