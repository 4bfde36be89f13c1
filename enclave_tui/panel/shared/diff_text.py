"""Shows the change to a file, with secrets masked and control characters made visible."""

import difflib
import re
from collections.abc import Collection

from textual.content import Content

from enclave_tui.base.text import visible

MASK = "••••••"
_STYLES = {"+": "$text-success", "-": "$text-error", " ": "$text-muted"}
_ASSIGNMENT = re.compile(r"""\b(\w++)["']?[ \t]*+=[ \t]*+""")
_STRING = re.compile(
    r'''"""(?:[^"\\]|\\.|""?(?!"))*"{0,5}|"(?:[^"\\\n]|\\.)+"?'''
    r"""|'''(?:[^']|''?(?!'))*'{0,5}|'[^'\n]++'?""",
    re.DOTALL,
)


def diff_text(old: str, new: str, secret_names: Collection[str] = ()) -> Content:
    """Return the diff, masking any text that is assigned to one of `secret_names`."""
    before, after = (_lines(_masked(text, secret_names)) for text in (old, new))
    rows: list[tuple[str, str]] = []
    # The real lines are compared, so that a changed secret still shows as a change.
    for group in difflib.SequenceMatcher(None, _lines(old), _lines(new)).get_grouped_opcodes(2):
        rows += [(" ", "⋯")] if rows else []
        for kind, old_start, old_end, new_start, new_end in group:
            rows += ((" " if kind == "equal" else "-", x) for x in before[old_start:old_end])
            rows += (("+", x) for x in after[new_start:new_end] if kind != "equal")
    shown = ((mark, visible(line.rstrip("\n").replace("\t", "  "))) for mark, line in rows)
    return Content("\n").join(Content.styled(f"{m} {line}", _STYLES[m]) for m, line in shown)


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text.replace("\r\n", "\n"))


def _masked(text: str, names: Collection[str]) -> str:
    """Mask the values of these names, keeping the number of lines."""
    parts, done = [], 0
    for assignment in _ASSIGNMENT.finditer(text):
        is_secret = assignment[1] in names and assignment.start() >= done
        if is_secret and (value := _STRING.match(text, assignment.end())):
            mask = "\n".join([MASK] * (value[0].count("\n") + 1))
            parts += [text[done : value.start()], f'"{mask}"']
            done = value.end()
    return "".join(parts) + text[done:]
