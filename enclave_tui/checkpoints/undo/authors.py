"""Tells the user's changes since a checkpoint from those of runs and undos."""

from itertools import pairwise
from stat import S_ISDIR

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.checkpoints.compare import Difference, differences, is_index_refresh
from enclave_tui.checkpoints.git_words import packed_refs, refs_in
from enclave_tui.checkpoints.journal import CLOSING, Checkpoint
from enclave_tui.checkpoints.trees import TOO_LARGE, UNREADABLE, Trees


class Authors(NamedTuple):
    # What the user changed after a run. A ref counts if it has moved, wherever git keeps it.
    yours: dict[str, Difference]
    # The paths that runs and undos changed.
    theirs: set[str]
    # Runs that were killed, so that the user's later changes can't be told from theirs.
    unfinished: list[str]


def authors_since(
    trees: Trees, listed: list[Checkpoint], target: Checkpoint, root: str, live: list[str]
) -> Authors:
    roots, now = [*(each.root for each in listed), root], len(listed)
    start = listed.index(target)
    last = {each.run: at for at, each in enumerate(listed)}
    busy, interrupted, authors = set[int](), set[int](), Authors({}, set(), [])
    first_end = now
    for run, at in {each.run: at for at, each in reversed(list(enumerate(listed)))}.items():
        if not run:
            continue
        is_undo = listed[at].kind in ("undo", "undone")
        is_closed = listed[last[run]].kind in CLOSING
        end = now if run in live else last[run] if is_closed else last[run] + 1
        if is_undo and not is_closed and run != target.run:
            interrupted.update(range(at, end))
            continue
        busy.update(range(at, end))
        if end > start and (not is_undo or run == target.run):
            first_end = min(first_end, end)
            if not (is_closed or is_undo or run in live):
                authors.unfinished.append(run)

    def author(at: int) -> str:
        if at < first_end or at in busy:
            return "run"
        return "undo" if at in interrupted else "user"

    turns = [at for at in range(start, now) if at == start or author(at) != author(at - 1)]
    for begin, end in pairwise([*turns, now]):
        found = list(differences(trees, roots[begin], roots[end]))
        files = [each for each in found if not each.in_git.startswith("refs/")]
        gits = {each.git for each in found if each.in_git.startswith(("packed-refs", "refs/"))}
        goal = target.root if author(begin) == "undo" else ""
        refs = [ref for git in gits for ref in _moved(trees, git, roots[begin], roots[end], goal)]
        if author(begin) == "run":
            authors.theirs.update(each.path for each in (*files, *refs))
            continue
        for each in files:
            if goal and _is_half_done(trees, goal, each):
                continue
            if not (is_index_refresh(trees, each) or _has_only_come_to_fit(each)):
                authors.yours[each.path] = each
        authors.yours.update((each.path, each) for each in refs)
    return authors


def _moved(trees: Trees, git: str, old: str, new: str, goal: str) -> list[Difference]:
    """Lists the refs that have moved, but not those that an interrupted undo to `goal` moved."""
    before, after = (refs_in(trees, trees.find(root, git)) for root in (old, new))
    moved = {ref for ref, _ in before.items() ^ after.items()}
    if goal:
        # A ref's loose file and its packed line go back in two steps.
        passing = [packed_refs(trees, trees.find(root, git)) for root in (old, goal)]
        passing += [refs_in(trees, trees.find(goal, git)), {}]
        moved = {ref for ref in moved if all(after.get(ref) != each.get(ref) for each in passing)}
    return [Difference(f"{git}/{ref}", None, None, git) for ref in moved]


def _has_only_come_to_fit(change: Difference) -> bool:
    old, new = change.old, change.new
    return bool(old and new and old.ref == TOO_LARGE and old[:2] == new[:2])


def _is_half_done(trees: Trees, goal: str, change: Difference) -> bool:
    """Tells whether an interrupted undo can have made this change. Redoing it loses nothing."""
    old, new = change.old, change.new
    if old and old.ref == UNREADABLE:
        return True
    return new is None or S_ISDIR(new.mode) or new == trees.find(goal, change.path)
