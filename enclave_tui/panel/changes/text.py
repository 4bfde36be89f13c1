"""The Changes tab's rows and notes. Paths are untrusted, so each goes through `visible`."""

import time
from collections.abc import Sequence

from textual.content import Content

from enclave_tui.base.text import visible
from enclave_tui.checkpoints.changes import Change, Summary
from enclave_tui.checkpoints.history import LeftOut
from enclave_tui.checkpoints.journal import Checkpoint
from enclave_tui.checkpoints.trees import EXCLUDED, REASONS, REBUILDABLE
from enclave_tui.checkpoints.wording import named
from enclave_tui.panel.changes.reading import BASE, Diff
from enclave_tui.widgets.fitting import shortened, spread
from enclave_tui.widgets.keys import pressable

MAX_LISTED = 200
MUTED, DANGER = "$text-muted", "bold $text-error"
STYLES = {"added": "$text-success", "modified": "$text-warning", "deleted": "$text-error"}
_KINDS = {
    "start": ("run ", "bold $text-primary"),
    "restart": ("restart ", "$text-primary"),
    "command": ("$ ", MUTED),
    "host": ("host $ ", "$text-error"),
    "settled": ("files changed", MUTED),
    "exit": ("the run ended", MUTED),
    "manual": ("by hand ", "$text-accent"),
    "undone": ("the undo ended", MUTED),
}


def checkpoint_line(checkpoint: Checkpoint, digits: int) -> Content:
    if checkpoint.id == BASE:
        return Content.assemble(("base ", "bold $text-accent"), checkpoint.label)
    when = time.localtime(checkpoint.time)
    clock = time.strftime("%H:%M" if when[:3] == time.localtime()[:3] else "%d %b", when)
    kind = _KINDS.get(checkpoint.kind, "")
    return Content.assemble((f"{checkpoint.id:>{digits}} {clock} ", MUTED), kind, checkpoint.label)


def line_counts(diff: Diff | None) -> Content:
    if not diff:
        return Content()
    sides = (("+", diff.added, "added"), ("-", diff.removed, "deleted"))
    return Content(" ").join(Content.styled(f"{s}{n:,}", STYLES[k]) for s, n, k in sides if n)


def change_line(change: Change, diff: Diff | None, width: int) -> Content:
    mark = Content.styled(f"{change.change[0].upper()} ", f"bold {STYLES[change.change]}")
    if change.git:
        event, more = change.git[0], len(change.git) - 1
        is_own = change.path == ".git" or change.path.startswith("../")
        name = "git" if is_own else shortened(visible(change.path), width // 3)
        line = Content.assemble(mark, (f"{name}: ", MUTED), (event.text, _git_style(event.lost)))
        return spread(line, Content.styled(f"{more} more" if more else "", MUTED), width)
    runs = Content.styled("runs", "reverse $text-warning") if change.host_may_run else None
    right = Content(" ").join(filter(None, [runs, line_counts(diff)]))
    path = shortened(named(change), max(8, width - right.cell_length - 3), head=0)
    cut = path.rstrip("/").rfind("/") + 1
    return spread(Content.assemble(mark, (path[:cut], MUTED), path[cut:]), right, width)


def _git_style(lost: bool) -> str:
    return DANGER if lost else "$foreground"


def diff_notes(change: Change, diff: Diff) -> list[Content]:
    if change.git:
        return [
            Content.styled(f"{'!' if e.lost else '•'} {e.text}", _git_style(e.lost))
            for e in change.git
        ]
    notes = [Content.styled(note, MUTED) for note in diff.notes]
    if change.host_may_run:
        warning = "! The host may run this file later. Read it before you do."
        notes.insert(0, Content.styled(warning, "$text-warning"))
    return notes or ([] if diff.rows else [Content.styled("an empty file", MUTED)])


def totals(summary: Summary) -> Content:
    counts = ((kind, getattr(summary, kind)) for kind in STYLES)
    return Content(" ").join(Content.styled(f"{n:,} {k}", STYLES[k]) for k, n in counts if n)


def coverage_line(left_out: Sequence[LeftOut], warnings: Sequence[str], width: int) -> Content:
    alarm = Content.styled(f"! {'; '.join(warnings)}   " if warnings else "", DANGER)
    if not left_out:
        return alarm or Content.styled("This checkpoint covers the whole workspace.", MUTED)
    is_wanted = left_out[0].reason in (REASONS[REBUILDABLE], REASONS[EXCLUDED])
    names = ", ".join(shortened(visible(each.path), 40) for each in left_out[:20])
    line = alarm + Content.styled(f"Not covered: {names}", MUTED if is_wanted else "$text-warning")
    hint = pressable([("n", f"see all {len(left_out):,}" if len(left_out) > 1 else "see why")])
    if alarm and line.cell_length + hint.cell_length >= width:
        line, hint = alarm, pressable([("n", f"{len(left_out):,} not covered")])
    return spread(line, hint, width)


def listed(lines: Sequence[Content], total: int) -> Content:
    """Join the first lines of a list that has `total`, and say how many are missing."""
    more = [Content.styled(f"and {total - len(lines):,} more", MUTED)] if total > len(lines) else []
    return Content("\n").join([*lines, *more])


def with_reasons(paths: Sequence[tuple[str, str]]) -> Content:
    lines = [
        Content.assemble(visible(path), (f"  {visible(why)}", MUTED))
        for path, why in paths[:MAX_LISTED]
    ]
    return listed(lines, len(paths))
