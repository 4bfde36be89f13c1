"""The diff of one file, within limits of size and time."""

import os
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from stat import S_IMODE, S_ISDIR, S_ISLNK

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.text import shortened, visible
from enclave_tui.checkpoints.changes import Change
from enclave_tui.checkpoints.trees import REASONS, Entry, Trees

MAX_BYTES = 2 << 20
MAX_LINES = 5000
MAX_LINE_LENGTH = 1000
CONTEXT = 3
# How many pairs of equal lines difflib may try, since its time grows faster than they do.
_MAX_PAIRS = 300_000


class FileDiff(NamedTuple):
    # Visible lines of a unified diff without its heading. Each starts with @, +, - or a space.
    lines: list[str]
    added: int = 0
    removed: int = 0
    # What the lines don't show, such as "binary" or "mode 644 → 755".
    notes: tuple[str, ...] = ()


def file_diff(trees: Trees, change: Change, max_lines: int = MAX_LINES) -> FileDiff:
    old, new = change.old, change.new
    if change.git:
        return FileDiff([], notes=tuple(event.text for event in change.git))
    notes = _notes(old, new)
    files = [each for each in (old, new) if each and not S_ISDIR(each.mode)]
    if gap := next((each for each in (old, new) if each and each.is_gap), None):
        return FileDiff([], notes=(*notes, f"not in the checkpoint: {REASONS[gap.ref]}"))
    if old and new and old.ref == new.ref:
        return FileDiff([], notes=notes)
    if any(each.size > MAX_BYTES for each in files):
        return FileDiff([], notes=(*notes, "too large to compare"))
    texts = [trees.read(each.ref) if each and each in files else b"" for each in (old, new)]
    if any(b"\0" in text for text in texts):
        return FileDiff([], notes=(*notes, "binary"))
    before, after = (_lines(text) for text in texts)
    lines, added, removed = [], 0, 0
    for group in _Matcher(before, after).get_grouped_opcodes(CONTEXT):
        (_, a, _, b, _), (_, _, a_end, _, b_end) = group[0], group[-1]
        lines.append(f"@@ -{min(a + 1, a_end)},{a_end - a} +{min(b + 1, b_end)},{b_end - b} @@")
        for tag, a, a_end, b, b_end in group:
            if tag == "equal":
                lines += (f" {line}" for line in before[a:a_end])
            else:
                added, removed = added + b_end - b, removed + a_end - a
                lines += (f"-{line}" for line in before[a:a_end])
                lines += (f"+{line}" for line in after[b:b_end])
    if 0 < max_lines < len(lines):
        notes += (f"{len(lines) - max_lines:,} more lines are not shown",)
    if all(texts) and texts[0].endswith(b"\n") != texts[1].endswith(b"\n"):
        notes += ("the newline at the end changed",)
    shown = (shortened(line.removesuffix("\n"), MAX_LINE_LENGTH) for line in lines[:max_lines])
    return FileDiff([visible(line.replace("\t", "    ")) for line in shown], added, removed, notes)


def _lines(text: bytes) -> list[str]:
    *whole, last = os.fsdecode(text).split("\n")
    return [f"{line}\n" for line in whole] + ([last] if last else [])


def _kind(entry: Entry) -> str:
    return "folder" if S_ISDIR(entry.mode) else "link" if S_ISLNK(entry.mode) else "file"


def _notes(old: Entry | None, new: Entry | None) -> tuple[str, ...]:
    kinds = dict.fromkeys(_kind(each) for each in (old, new) if each)
    notes = [] if list(kinds) == ["file"] else [" → ".join(kinds)]
    if old and new and len(kinds) == 1 and old.mode != new.mode:
        notes.append(f"mode {S_IMODE(old.mode):o} → {S_IMODE(new.mode):o}")
    return tuple(notes)


def common_start(one: Sequence[str], other: Sequence[str]) -> int:
    unequal = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(unequal, min(len(one), len(other)))


class _Matcher(SequenceMatcher[str]):
    """Compares only what lies between the common ends, and gives up on a costly middle."""

    def __init__(self, before: list[str], after: list[str]) -> None:
        super().__init__()
        self._before, self._after = before, after

    def get_opcodes(self) -> list[tuple[str, int, int, int, int]]:  # type: ignore[override]
        before, after = self._before, self._after
        head = common_start(before, after)
        tail = common_start(before[head:][::-1], after[head:][::-1])
        a_end, b_end = len(before) - tail, len(after) - tail
        old, new = before[head:a_end], after[head:b_end]
        counts = Counter(new)
        # difflib itself skips the lines that make up more than a hundredth of a long text.
        popular = len(new) // 100 + 1 if len(new) >= 200 else len(new)
        pairs = sum(counts[line] for line in old if counts[line] <= popular)
        edits = len(set(old) ^ set(new))
        codes: list[tuple[str, int, int, int, int]] = [("equal", 0, head, 0, head)]
        if pairs > _MAX_PAIRS or min(edits, pairs) * pairs > 50 * _MAX_PAIRS:
            codes.append(("replace", head, a_end, head, b_end))
        else:
            for tag, a, a_stop, b, b_stop in SequenceMatcher(None, old, new).get_opcodes():
                codes.append((tag, a + head, a_stop + head, b + head, b_stop + head))
        codes.append(("equal", a_end, len(before), b_end, len(after)))
        return [code for code in codes if code[1] < code[2] or code[3] < code[4]]
