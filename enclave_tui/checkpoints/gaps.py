"""Words what a checkpoint leaves out."""

from enclave_tui.base.files import read_bytes, write_atomically
from enclave_tui.base.text import shortened, visible
from enclave_tui.checkpoints.journal import Checkpoint
from enclave_tui.checkpoints.store import Store
from enclave_tui.checkpoints.trees import EXCLUDED, REASONS, REBUILDABLE, TOO_LARGE

_MAX_NAMED = 3
_FIRST = ("start", "restart", "manual")


def _gaps(store: Store, newest: Checkpoint) -> list[tuple[str, str]]:
    """Returns each path with its reason, the largest first."""
    rows = store.scanner.rows
    count = sum(rows[top][5][3] for top in store.scanner.tops)
    reasons = ((path, row[5][4]) for path, row in rows.items()) if count else ()
    folders = [(path, reason) for path, reason in reasons if reason in REASONS]
    # Usually they are all folders, and the store need not be read.
    if len(folders) == count:
        return sorted(folders, key=lambda gap: (gap[0].count("/"), gap[0]))
    found = sorted(store.trees.gaps(newest.root), key=lambda gap: -gap[1].size)
    return [(path, entry.ref) for path, entry in found]


def _line(gaps: list[tuple[str, str]], checkpoint: Checkpoint) -> str:
    named = [f"{visible(shortened(p, 80))} ({REASONS[why]})" for p, why in gaps[:_MAX_NAMED]]
    # What outgrows the cap during a run may well be in its first checkpoint.
    start = "Undo can't bring back" if checkpoint.kind in _FIRST else "Checkpoints now leave out"
    line = f"{start} {', '.join(named)}"
    if len(gaps) <= _MAX_NAMED:
        return f"{line}."
    more = f"{len(gaps) - _MAX_NAMED:,} more"
    return f"{line} and {more}, which `enclave checkpoint --left-out {checkpoint.id}` lists."


def serious_gaps(store: Store, newest: Checkpoint, known: set[str]) -> str:
    """Names what is left out against the user's wish, and is not in `known` yet."""
    # During a run, only a lack of room is worth an interruption.
    serious = REASONS.keys() - {REBUILDABLE, EXCLUDED} if newest.kind in _FIRST else {TOO_LARGE}
    gaps = [gap for gap in _gaps(store, newest) if gap[1] in serious]
    gaps = [gap for gap in gaps if gap[0] not in known]
    known.update(path for path, _ in gaps)
    return _line(gaps, newest) if gaps else ""


def new_rebuildable(store: Store, newest: Checkpoint) -> str:
    """Names the folders that we take for rebuildable, if the user has not seen one of the names."""
    gaps = [gap for gap in _gaps(store, newest) if gap[1] == REBUILDABLE]
    if not gaps:
        return ""
    path = f"{store.folder}/announced"
    seen = set((read_bytes(path) or b"").decode().split("\n"))
    names = {gap: visible(gap[0].rpartition("/")[2]) for gap in gaps}
    if not (new := [gap for gap in gaps if names[gap] not in seen]):
        return ""
    write_atomically(path, "\n".join(sorted(seen | set(names.values()))[:2000]).encode())
    return _line(new, newest)
