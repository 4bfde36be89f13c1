"""Decides what an undo puts back, and what it leaves as it is."""

from collections.abc import Sequence
from itertools import pairwise
from stat import S_IFMT, S_ISDIR

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.checkpoints.changes import is_selected
from enclave_tui.checkpoints.compare import Difference, differences, is_index_refresh
from enclave_tui.checkpoints.git_words import packed_refs, refs_in
from enclave_tui.checkpoints.journal import CLOSING, Checkpoint
from enclave_tui.checkpoints.other_worktrees import OtherWorktrees
from enclave_tui.checkpoints.retention import live_runs
from enclave_tui.checkpoints.trees import REASONS, REBUILDABLE, TOO_LARGE, UNREADABLE, Entry, Trees
from enclave_tui.quarantine.git_edits import Edits

YOURS = "you changed it after the run"
BOTH = "both the run and you changed it"
OTHER_WORKTREE = "it belongs to another worktree"
REBUILD = "it is gone, so install or build it again"


class Left(NamedTuple):
    path: str
    reason: str
    # The git folder that it lies in, if any.
    git: str = ""

    @property
    def is_shared_index(self) -> bool:
        """Whether it is git's index, in which both the run and the user have staged files."""
        return bool(self.git) and self.reason == BOTH and self.path.endswith("/index")


class UndoPlan(NamedTuple):
    target: Checkpoint
    paths: tuple[str, ...]
    # The tree that it was planned from.
    root: str
    # Each turns `new` back into `old`. Folders come before what is in them.
    steps: list[Difference]
    left: list[Left]
    live_runs: list[str]
    # Runs that were killed, so that the user's later changes can't be told from theirs.
    unfinished_runs: list[str]
    # For each git config that is put back, the changes of other worktrees, which stay in it.
    kept_edits: dict[str, Edits]

    @property
    def can_be_forced(self) -> bool:
        """Whether naming a path that is left would put it back."""
        return any(each.reason in (YOURS, BOTH, OTHER_WORKTREE) for each in self.left)


def grouped(left: list[Left]) -> list[Left]:
    """Shortens a list for people: a git folder stands for all but its refs and its index."""
    shown = (
        each
        if not each.git or "/refs/" in each.path or each.is_shared_index
        else each._replace(path=each.git)
        for each in left
        if not (each.git and "/logs/" in each.path)
    )
    return list(dict.fromkeys(shown))


def is_locked(step: Difference) -> bool:
    """Tells whether permissions were taken away, so that what is there is not known yet."""
    old, new = step.old, step.new
    return bool(old and new and new.ref == UNREADABLE and S_IFMT(old.mode) == S_IFMT(new.mode))


def plan_undo(
    trees: Trees,
    workspace: str,
    listed: list[Checkpoint],
    target: Checkpoint,
    root: str,
    paths: Sequence[str],
) -> UndoPlan:
    live = live_runs(listed)
    found = list(differences(trees, target.root, root))
    yours, theirs, unfinished = _authors(trees, listed, target, root, live)
    roots = [*(each.root for each in listed[listed.index(target) :]), root]
    planner = _Planner(trees, workspace, roots, paths, yours, theirs)
    steps, left = planner.decide(found, is_live=bool(live))
    return UndoPlan(target, tuple(paths), root, steps, left, live, unfinished, planner.kept(steps))


def _authors(
    trees: Trees, listed: list[Checkpoint], target: Checkpoint, root: str, live: list[str]
) -> tuple[dict[str, Difference], set[str], list[str]]:
    """Returns what the user changed after a run, what runs and undos did, and the killed runs."""
    roots, now = [*(each.root for each in listed), root], len(listed)
    start = listed.index(target)
    last = {each.run: at for at, each in enumerate(listed)}
    busy, interrupted, unfinished = set[int](), set[int](), []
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
                unfinished.append(run)

    def author(at: int) -> str:
        if at < first_end or at in busy:
            return "run"
        return "undo" if at in interrupted else "user"

    yours: dict[str, Difference] = {}
    theirs: set[str] = set()
    turns = [at for at in range(start, now) if at == start or author(at) != author(at - 1)]
    for begin, end in pairwise([*turns, now]):
        found = list(differences(trees, roots[begin], roots[end]))
        if author(begin) != "run":
            found = _without_packing(trees, roots[begin], roots[end], found)
        for each in found:
            if author(begin) == "run":
                theirs.add(each.path)
            elif author(begin) == "undo" and _is_half_done(trees, target, each):
                continue
            elif not (is_index_refresh(trees, each) or _has_only_come_to_fit(each)):
                yours[each.path] = each
    return yours, theirs, unfinished


def _without_packing(trees: Trees, old: str, new: str, found: list[Difference]) -> list[Difference]:
    """Lists a ref as changed only if the ref has moved, wherever git now keeps it."""
    for git in {each.git for each in found if each.in_git.startswith(("packed-refs", "refs/"))}:
        before, after = (refs_in(trees, trees.find(root, git)) for root in (old, new))
        moved = {f"{git}/{ref}" for ref, _ in before.items() ^ after.items()}
        found = [each for each in found if each.git != git or not each.in_git.startswith("refs/")]
        found += (Difference(p, trees.find(old, p), trees.find(new, p), git) for p in moved)
    return found


def _has_only_come_to_fit(change: Difference) -> bool:
    old, new = change.old, change.new
    return bool(old and new and old.ref == TOO_LARGE and old[:2] == new[:2])


def _is_half_done(trees: Trees, target: Checkpoint, change: Difference) -> bool:
    """Tells whether an interrupted undo can have made this change. Redoing it loses nothing."""
    old, new = change.old, change.new
    if old and old.ref == UNREADABLE:
        return True
    return new is None or S_ISDIR(new.mode) or new == trees.find(target.root, change.path)


class _Planner:
    def __init__(
        self,
        trees: Trees,
        workspace: str,
        roots: Sequence[str],
        paths: Sequence[str],
        yours: dict[str, Difference],
        theirs: set[str],
    ) -> None:
        self._trees, self._workspace, self._roots = trees, workspace, roots
        self._paths, self._yours, self._theirs = paths, yours, theirs
        self._used = {each.git for each in yours.values()}
        self._reftables = {e.git for e in yours.values() if e.in_git.startswith("reftable/")}
        self._repacked: dict[str, set[str]] = {}
        self._others: dict[str, OtherWorktrees] = {}

    def decide(
        self, found: list[Difference], *, is_live: bool
    ) -> tuple[list[Difference], list[Left]]:
        chosen = {each.path for each in found if is_selected(_owner(each), self._paths)}
        chosen |= {each.path for each in found if is_selected(each.path, self._paths)}
        # Refs are of no use without their objects, nor files without their folders.
        repositories = {each.git for each in found if each.path in chosen}
        chosen |= {e.path for e in found if e.is_git_object and e.git in repositories and not e.new}
        needed = {folder for e in found if e.path in chosen and e.old for folder in _above(e.path)}
        reasons: dict[str, str] = {}
        for each in found:
            if each.path in chosen or (each.path in needed and not _is_tree(each.new)):
                reasons[each.path] = self._reason(each)
        # Whatever stays in a repository may need any of its objects.
        partial = {e.git for e in found if not e.is_git_object and reasons.get(e.path) != ""}
        for each in found:
            if each.is_git_object and each.new and each.path in reasons:
                shared = self._others_in(each.git).exist or each.git.startswith("../")
                in_use = is_live or shared or each.git in partial or each.git in self._used
                if in_use and not each.old:
                    del reasons[each.path]
        self._respect_folders(found, reasons)
        steps = [each for each in found if reasons.get(each.path) == ""]
        left = [
            Left(each.path, reasons[each.path], each.git)
            for each in found
            if reasons.get(each.path, "") not in ("", "-")
        ]
        return steps, left

    def kept(self, steps: list[Difference]) -> dict[str, Edits]:
        """Returns what other worktrees wrote to each git config that comes back unnamed."""
        return {
            each.path: edits
            for each in steps
            if each.in_git == "config" and not self._is_named(each)
            if (edits := self._others_in(each.git).upstream_edits(each)).added
        }

    def _is_named(self, each: Difference) -> bool:
        return any(path in self._paths for path in (each.path, _owner(each), each.git or each.path))

    def _respect_folders(self, found: list[Difference], reasons: dict[str, str]) -> None:
        """Keeps the folders around what stays, and makes those around what comes back."""
        staying = {f for e in found if e.new and reasons.get(e.path) != "" for f in _above(e.path)}
        blocked = set()
        for each in found:
            reason = reasons.get(each.path)
            if reason == "" and each.path in staying and not _is_tree(each.old):
                reasons[each.path] = "it holds something that stays" if each.old else "-"
            elif reason != "" and each.new and not _is_tree(each.new):
                blocked.add(each.path)
            elif reason == "" and blocked and not blocked.isdisjoint(_above(each.path)):
                reasons[each.path] = "something else is in its folder's place"
        coming = {f for e in found if e.old and reasons.get(e.path) == "" for f in _above(e.path)}
        reasons |= {each.path: "" for each in found if each.path in coming and not each.new}

    def _reason(self, each: Difference) -> str:
        """Says why a path is left: "" if it isn't, and "-" if that is not worth a word."""
        path, old, new, git = each
        is_named = self._is_named(each)
        if old and old.is_gap:
            gone = f"it is gone, and no checkpoint holds it: {REASONS[old.ref]}"
            return "-" if new else REBUILD if old.ref == REBUILDABLE else gone
        if new and new.is_gap and not is_locked(each) and (not is_named or S_ISDIR(new.mode)):
            quiet = new.ref == REBUILDABLE and not old
            return "-" if quiet else f"no checkpoint holds what is there: {REASONS[new.ref]}"
        # Bringing back what is missing overwrites nothing.
        if is_named or (not new and (each.is_git_object or any(self._paths))):
            return ""
        if path in self._yours or _owner(each) in self._yours:
            return BOTH if path in self._theirs else YOURS
        if git and not each.is_git_object:
            # A reftable holds all refs at once, and half a repository is none.
            is_new = not _is_tree(self._trees.find(self._roots[0], git))
            if git in self._reftables or (is_new and git in self._used):
                return BOTH
            if not old and _ref_of(each) in self._repacked_in(git):
                return BOTH
            if self._others_in(git).would_lose_work(each):
                return OTHER_WORKTREE
        return ""

    def _repacked_in(self, git: str) -> set[str]:
        """Returns the refs that removing a loose file can't put back, since packed-refs stays."""
        if git not in self._repacked:
            roots = (self._roots[0], self._roots[-1])
            old, new = (packed_refs(self._trees, self._trees.find(root, git)) for root in roots)
            is_staying = f"{git}/packed-refs" in self._yours
            self._repacked[git] = {ref for ref, _ in old.items() ^ new.items() if is_staying}
        return self._repacked[git]

    def _others_in(self, git: str) -> OtherWorktrees:
        if git not in self._others:
            self._others[git] = OtherWorktrees(self._trees, self._workspace, self._roots, git)
        return self._others[git]


def _ref_of(change: Difference) -> str:
    """Returns the name of a ref, given its file or its log."""
    return change.in_git.removeprefix("logs/")


def _owner(change: Difference) -> str:
    """Returns its path, or for a ref's log that of the ref. The stashes are such a log."""
    is_log = change.in_git.startswith("logs/refs/")
    return f"{change.git}/{_ref_of(change)}" if is_log else change.path


def _is_tree(entry: Entry | None) -> bool:
    return entry is not None and entry.is_tree


def _above(path: str) -> list[str]:
    folders = []
    while path := path.rpartition("/")[0]:
        folders.append(path)
    return folders
