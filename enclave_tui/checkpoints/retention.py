"""Keeps a store to its cap and its age."""

import time

from enclave_tui.checkpoints.journal import CLOSING, OPENING, Checkpoint
from enclave_tui.checkpoints.objects import Missing
from enclave_tui.checkpoints.store import FIRST_SHARE, OVERHEAD, Store
from enclave_tui.checkpoints.trees import TOO_LARGE
from enclave_tui.protocol.folder import is_live

MAX_CHECKPOINTS = 5000
_MAJOR = (*OPENING, *CLOSING, "manual")


def live_runs(checkpoints: list[Checkpoint]) -> list[str]:
    """Returns the runs among these that have not ended."""
    ended = {each.run for each in checkpoints if each.kind == "exit"}
    started = (each.run for each in checkpoints if each.kind in ("start", "restart"))
    return [run for run in started if run not in ended and is_live(run)]


def _with_earlier_runs(listed: list[Checkpoint], runs: list[str]) -> set[str]:
    """Adds those that these runs were restarted from: the ones before, with the same command."""
    found, labels = set(runs), set[str]()
    for each in reversed(listed):
        if each.kind in ("start", "restart") and (each.run in found or each.label in labels):
            found.add(each.run)
            (labels.add if each.kind == "restart" else labels.discard)(each.label)
    return found


def _protected(listed: list[Checkpoint], kind: str, base: Checkpoint | None) -> set[Checkpoint]:
    """Returns what no lack of room may remove: all that is needed to undo the current work."""
    starts = [each for each in listed if each.kind == "start"]
    live = _with_earlier_runs(listed, live_runs(listed))
    kept = {each for each in listed if each.run in live and each.kind in OPENING}
    needed = [*([base] if base else []), *(starts[-1:] if kind != "start" else [])]
    first = min((int(each.id) for each in needed), default=float("inf"))
    later = (each for each in listed if int(each.id) >= first)
    return kept | {each for each in later if each.kind in OPENING + CLOSING or each == base}


def _needs(store: Store, checkpoint: Checkpoint, known: set[str]) -> set[str]:
    try:
        return store.trees.reachable(checkpoint.root, known)
    except Missing:
        return set()  # It is of no use any more, but must not stop all later checkpoints.


def leave_out_largest(
    store: Store, kind: str, base: Checkpoint | None
) -> tuple[set[Checkpoint], set[str], int]:
    """Marks the files of a full survey that don't fit.

    Returns the checkpoints that must stay, the contents that are needed, and the room they take.
    """
    cap, objects, listed = store.limits.max_bytes, store.objects, store.journal.all()
    files = sorted(store.scanner.files(), key=lambda file: file[0])
    if base is None:
        total = 0
        for size, refs, index in files:
            if refs[index] == TOO_LARGE or not refs[index].startswith("!"):
                total += size + OVERHEAD
                if total > cap * FIRST_SHARE:
                    refs[index] = TOO_LARGE
                elif refs[index] == TOO_LARGE:
                    refs[index] = ""
    live = {refs[index] for _, refs, index in files}
    kept = _protected(listed, kind, base)
    for checkpoint in kept:
        live |= _needs(store, checkpoint, live)
    used = objects.size_of(live)
    for size, refs, index in files:
        if refs[index]:
            continue
        if used + size + OVERHEAD <= cap:
            used += size + OVERHEAD
        else:
            # A file that was only moved or touched takes no room.
            refs[index] = "?" if base and size <= cap else TOO_LARGE
    return kept, live, used


def make_room(store: Store, kind: str, base: Checkpoint | None) -> None:
    """Leaves out the largest files of a full survey, and removes what then doesn't fit."""
    cap, objects, listed = store.limits.max_bytes, store.objects, store.journal.all()
    kept, live, used = leave_out_largest(store, kind, base)
    if objects.size - objects.size_of(live) + used <= cap:
        return

    # Runs go from the oldest on, but only after the steps within them.
    oldest = 0
    for major in (True, False):
        for each in reversed(listed):
            if each in kept or (each.kind in _MAJOR) != major or int(each.id) < oldest:
                continue
            more = _needs(store, each, live)
            size = objects.size_of(more)
            # Stopping short of the cap saves doing all this again at the next checkpoint.
            if size and used + size > (cap if major else cap * FIRST_SHARE):
                oldest = int(each.id)
                break
            kept.add(each)
            live |= more
            used += size
    store.journal.rewrite([each for each in listed if each in kept])
    objects.sweep(live)


def expired(store: Store) -> set[Checkpoint]:
    """Returns the checkpoints that are too old, and the oldest steps if there are too many."""
    listed = store.journal.all()
    from_time = time.time() - store.limits.keep_seconds
    running = _with_earlier_runs(listed, live_runs(listed))
    old = {each for each in listed if each.time < from_time and each.run not in running}
    # A run can be undone for that long after its end, however long it took.
    recent = _with_earlier_runs(listed, [each.run for each in listed if each.time >= from_time])
    old -= {each for each in old if each.run in recent and each.kind in OPENING + CLOSING}
    spare = [each for each in listed if each not in old and each.kind not in _MAJOR]
    return old.union(spare[: max(0, len(listed) - len(old) - MAX_CHECKPOINTS)])


def expire(store: Store) -> None:
    with store.lock:
        if dropped := expired(store):
            kept = [each for each in store.journal.all() if each not in dropped]
            live: set[str] = set()
            for checkpoint in kept:
                live |= _needs(store, checkpoint, live)
            store.journal.rewrite(kept)
            store.objects.sweep(live)
