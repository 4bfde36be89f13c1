"""Shows one file's diff, with line numbers, syntax colours and the changed part of each line."""

import re
from itertools import groupby, pairwise
from typing import ClassVar, NamedTuple

from rich.cells import cell_len
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size
from textual.strip import Strip

from enclave_tui.checkpoints.file_diff import common_start
from enclave_tui.widgets.fitting import strip_of
from enclave_tui.widgets.line_view import LineView

# Pygments isn't used: its patterns can backtrack for minutes on a file that a sandbox wrote.
_WORDS = (
    r"""(?P<string>"(?:[^"\\]|\\.)*"?|(?<!\w)'(?:[^'\\]|\\.)*')|(?P<number>\b\d[\w.]*+)|"""
    r"(?P<keyword>\b(?:and|as|async|await|break|case|catch|class|const|continue|def|do|done|elif"
    r"|else|end|enum|except|export|false|False|fi|finally|fn|for|from|func|function|if|impl|import"
    r"|in|interface|is|let|match|new|nil|None|not|null|or|pub|raise|return|static|struct|switch"
    r"|then|throw|true|True|try|use|var|while|with|yield)\b)"
)
_COMMENTS = {
    r"#.*": "py pyi rb sh bash zsh toml yaml yml pl r ex exs nix tf env makefile dockerfile",
    r"//.*|/\*.*": "js jsx mjs cjs ts tsx json c h cc cpp hpp cs go rs java kt swift php dart zig",
    r"--.*": "sql lua hs",
}
_SYNTAX = {
    ending: re.compile(f"(?P<comment>{comment})|{_WORDS}")
    for comment, endings in _COMMENTS.items()
    for ending in endings.split()
}
_TOKENS = {
    "comment": "italic $text-muted",
    "string": "$text-secondary",
    "number": "$text-warning",
    "keyword": "$text-accent",
}
_COLOURS = {"+": "success", "-": "error"}
_STEP = 20


class Row(NamedTuple):
    # +, -, a space, or @ for the gap between two hunks.
    mark: str
    text: str
    number: int = 0
    # The part that differs from the line that it replaces, or that replaces it.
    changed: tuple[int, int] = (0, 0)


def rows_of(lines: list[str]) -> list[Row]:
    """Number the lines of a unified diff: a removed one as it was, the others as they are."""
    rows: list[Row] = []
    old = new = 0
    for line in lines:
        if line[0] == "@":
            old, new = (int(side[1:].partition(",")[0]) for side in line.split()[1:3])
            rows += [Row("@", "")] if rows else []
            continue
        rows.append(Row(line[0], line[1:], old if line[0] == "-" else new))
        old, new = old if line[0] == "+" else old + 1, new if line[0] == "-" else new + 1
    blocks = [list(block) for _, block in groupby(rows, key=lambda row: row.mark)]
    for before, after in pairwise(blocks):
        if (before[0].mark, after[0].mark) == ("-", "+") and len(before) == len(after):
            for index, pair in enumerate(zip(before, after, strict=True)):
                before[index], after[index] = _with_changed_parts(*pair)
    return [row for block in blocks for row in block]


def _with_changed_parts(*pair: Row) -> list[Row]:
    head = common_start(*(row.text for row in pair))
    tail = common_start(*(row.text[head:][::-1] for row in pair))
    return [r._replace(changed=(head, len(r.text) - tail)) if head or tail else r for r in pair]


class DiffView(LineView):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("right,l", "shift(1)", show=False),
        Binding("left,h", "shift(-1)", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._given_notes: list[Content] = []
        self._notes: list[Content] = []
        self._rows: list[Row] = []
        self._path, self._digits, self._shift = "", 0, 0

    def show(self, path: str, notes: list[Content], rows: list[Row]) -> None:
        """Replace the diff. A newer one of the same file keeps the place that is being read."""
        if path != self._path:
            self._shift = 0
            self.scroll_to(y=0, animate=False, immediate=True, force=True)
        self._path, self._rows, self._given_notes = path, rows, notes
        self._digits = len(str(max((row.number for row in rows), default=0)))
        self.on_resize()

    def on_resize(self) -> None:
        width = max(self.size.width - 2, 20)
        self._notes = [line for note in self._given_notes for line in note.wrap(width)]
        self._notes += [Content()] if self._notes and self._rows else []
        self.virtual_size = Size(1, len(self._notes) + len(self._rows))
        self.refresh()

    def action_shift(self, steps: int) -> None:
        top = max(0, self.scroll_offset.y - len(self._notes))
        longest = max((cell_len(r.text) for r in self._rows[top:][: self.size.height]), default=0)
        most = longest - self.size.width + self._digits + 5
        self._shift = max(0, min(self._shift + steps * _STEP, most))
        self.refresh()

    def draw_lines(self, first: int, last: int, width: int) -> list[Strip]:
        lines = [Content(" ") + note for note in self._notes[first:last]]
        start, end = (max(0, each - len(self._notes)) for each in (first, last))
        lines += (self._line(row, width) for row in self._rows[start:end])
        return [strip_of(self, line, self.visual_style, width) for line in lines]

    def _line(self, row: Row, width: int) -> Content:
        if row.mark == "@":
            return Content.styled(f" {'⋮':>{self._digits}}", "$text-muted")
        end = self._shift + width
        text, colour = Content(row.text[:end]), _COLOURS.get(row.mark)
        if syntax := _SYNTAX.get(re.split(r"[./]", self._path)[-1].lower()):
            for token in syntax.finditer(text.plain):
                text = text.stylize(_TOKENS[token.lastgroup or ""], *token.span())
        if row.changed[0] < min(row.changed[1], end):
            text = text.stylize(f"bold on ${colour} 25%", *row.changed)
        gutter = f" {row.number:>{self._digits}} {row.mark} "
        line = Content.assemble((gutter, f"$text-{colour or 'muted'}"), text[self._shift :])
        line = line.truncate(width, ellipsis=True, pad=True)
        return line.stylize_before(f"on ${colour} 12%") if colour else line
