"""Decides what an undo puts back, and what it leaves as it is."""

import os
from collections.abc import Collection, Sequence
from stat import S_IFMT, S_IFREG, S_ISDIR

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.checkpoints.changes import is_selected
from enclave_tui.checkpoints.compare import Difference, differences
from enclave_tui.checkpoints.git_commits import is_file
from enclave_tui.checkpoints.git_words import MAX_PACKED_BYTES, packed_refs, refs_in
from enclave_tui.checkpoints.journal import Checkpoint
from enclave_tui.checkpoints.other_worktrees import OtherWorktrees
from enclave_tui.checkpoints.retention import live_runs
from enclave_tui.checkpoints.trees import (
    REASONS,
    REBUILDABLE,
    TOO_LARGE,
    UNREADABLE,
    Entry,
    Trees,
    hasher,
)
from enclave_tui.checkpoints.undo.authors import Authors, authors_since
from enclave_tui.checkpoints.undo.lost_worktrees import lost_work
from enclave_tui.quarantine.git_edits import Edits

YOURS = "you changed it after the run"
BOTH = "both the run and you changed it"
OTHER_WORKTREE = "it belongs to another worktree"
NO_PACK = "no checkpoint holds the pack that git has replaced, so its old commits may be gone"
NO_ROOM = "the earlier version is kept, but there is no room to keep this one too"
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
    unfinished_runs: list[str]
    # For each git config that is put back, the changes of other worktrees, which stay in it.
    kept_edits: dict[str, Edits]
    # The refs that come back as lines of packed-refs, by their paths.
    packed: set[str]
    # The contents that steps write and that no checkpoint holds.
    made: list[bytes]

    @property
    def final_paths(self) -> list[str]:
        """The named paths whose present contents no checkpoint holds, and that will be lost."""
        return [s.path for s in self.steps if s.new and s.new.is_gap and not is_locked(s)]

    @property
    def can_be_forced(self) -> bool:
        """Whether naming a path that is left would put it back."""
        return any(
            each.reason in (YOURS, BOTH, OTHER_WORKTREE, NO_PACK, NO_ROOM) for each in self.left
        )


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
    authors = authors_since(trees, listed, target, root, live)
    roots = [*(each.root for each in listed[listed.index(target) :]), root]
    planner = _Planner(trees, workspace, roots, paths, authors)
    steps, left = planner.decide(found, is_live=bool(live))
    for git in {each.git for each in steps if each.git and is_selected(each.git, paths)}:
        steps = planner.with_lost_work(steps, git)
    merged = planner.kept(steps), planner.packed, planner.made
    return UndoPlan(target, tuple(paths), root, steps, left, live, authors.unfinished, *merged)


class _Planner:
    def __init__(
        self,
        trees: Trees,
        workspace: str,
        roots: Sequence[str],
        paths: Sequence[str],
        authors: Authors,
    ) -> None:
        yours, theirs = authors.yours, authors.theirs
        self._trees, self._workspace, self._roots = trees, workspace, roots
        self._paths, self._yours, self._theirs = paths, yours, theirs
        self._used = {each.git for each in yours.values()}
        self._reftables = {e.git for e in yours.values() if e.in_git.startswith("reftable/")}
        self._packed: dict[str, dict[str, str]] = {}
        self._others: dict[str, OtherWorktrees] = {}
        self._taken: dict[str, tuple[set[str], set[str]]] = {}
        # The git folders that have lost a pack which no checkpoint holds, and those still there.
        self._lacking: set[str] = set()
        self._without_pack: set[str] = set()
        self.packed: set[str] = set()
        self.made: list[bytes] = []

    def decide(
        self, found: list[Difference], *, is_live: bool
    ) -> tuple[list[Difference], list[Left]]:
        chosen = {each.path for each in found if is_selected(_owner(each), self._paths)}
        chosen |= {each.path for each in found if is_selected(each.path, self._paths)}
        gone = (e for e in found if e.in_git.startswith("objects/") and not e.new)
        self._lacking = lacking = {each.git for each in gone if each.old and each.old.is_gap}
        self._without_pack = {git for git in lacking if self._trees.find(self._roots[-1], git)}
        # The reasons of the refs that stay as packed-refs has them now.
        staying: dict[Difference, str] = {}
        reasons: dict[str, str] = {}
        for at, each in enumerate(found):
            if self._is_merged_by_ref(each):
                found[at], reasons[each.path] = self._merge_packed(each, staying)
        # Refs are of no use without their objects, nor files without their folders.
        repositories = {e.git for e in found if e.path in chosen or reasons.get(e.path) == ""}
        chosen |= {e.path for e in found if e.is_git_object and e.git in repositories and not e.new}
        needed = {folder for e in found if e.path in chosen and e.old for folder in _above(e.path)}
        for each in found:
            is_wanted = each.path in chosen or (each.path in needed and not _is_tree(each.new))
            if is_wanted and each.path not in reasons:
                reasons[each.path] = self._reason(each)
        # Whatever stays in a repository may need any of its objects.
        partial = {e.git for e in found if not e.is_git_object and reasons.get(e.path) != ""}
        partial |= {each.git for each in staying}
        _spare_objects_beside_gaps(found, reasons)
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
        moved = (ref for ref in staying if ref.path in self._yours or ref.path in self._theirs)
        left += (Left(ref.path, staying[ref], ref.git) for ref in moved if staying[ref] != "-")
        return steps, list(dict.fromkeys(left))

    def _is_merged_by_ref(self, each: Difference) -> bool:
        return (
            each.in_git == "packed-refs"
            and not self._is_named(each)
            and all(is_file(entry, MAX_PACKED_BYTES) for entry in (each.old, each.new) if entry)
        )

    def _merge_packed(
        self, file: Difference, staying: dict[Difference, str]
    ) -> tuple[Difference, str]:
        """Returns the step for packed-refs and its reason. Each line goes with its loose file."""
        trees, git, roots = self._trees, file.git, (self._roots[0], self._roots[-1])
        old, new = packed_refs(trees, trees.find(roots[0], git)), self._packed_now(git)
        merged = dict(new)
        for name in sorted({name for name, _ in old.items() ^ new.items()}):
            path = f"{git}/{name}"
            ref = Difference(path, trees.find(roots[0], path), trees.find(roots[1], path), git)
            if reason := self._reason(ref) if is_selected(path, self._paths) else "-":
                staying[ref] = reason
            else:
                self.packed.add(path)
                merged[name] = old.get(name, "")
        merged = {name: commit for name, commit in merged.items() if commit}
        if merged == new:
            return file, self._reason(file) if old == new and not self._paths else "-"
        if merged == old:
            return file, ""
        # Without a header, git sorts the lines and peels the tags by itself.
        data = os.fsencode("".join(f"{commit} {name}\n" for name, commit in merged.items()))
        return file._replace(old=self._make(data, file.new)), ""

    def _make(self, data: bytes, like: Entry | None = None) -> Entry:
        self.made.append(data)
        mode = like.mode if like else S_IFREG | 0o644
        return Entry(mode, len(data), 1, 0, hasher(data).hexdigest())

    def with_lost_work(self, steps: list[Difference], git: str) -> list[Difference]:
        """Adds the steps that give other worktrees back what went with a deleted git folder."""
        find, target, now = self._trees.find, self._roots[0], self._roots[-1]
        top = find(target, git)
        if not _is_tree(top) or git in self._lacking:
            return steps
        lost = lost_work(self._trees, self._workspace, self._roots, git)
        if not lost or self._is_in_the_way(lost, git):
            return steps
        planned, folders = {each.path: each for each in steps}, set[str]()
        for path, file in lost.items():
            entry, present = self._make(file) if isinstance(file, bytes) else file, find(now, path)
            is_packed = path.removeprefix(f"{git}/") in self._packed_now(git)
            if present and present.ref == entry.ref:
                # An earlier undo has brought it back.
                planned.pop(path, None)
            elif not (present or is_packed or path in self._yours):
                planned[path] = Difference(path, entry, None, git)
            else:
                continue
            folders.update(f for f in _above(path) if f.startswith(f"{git}/"))
        for path in (path for path in folders if not find(target, path)):
            planned.pop(path, None)
            if not find(now, path):
                planned[path] = Difference(path, top, None, git)
        return sorted(planned.values(), key=lambda each: each.path.split("/"))

    def _is_in_the_way(self, paths: Collection[str], git: str) -> bool:
        """Tells whether the target or the present has a file or ref where these need a folder."""
        folders = {folder for path in paths for folder in _above(path) if folder.startswith(git)}
        for root in (self._roots[0], self._roots[-1]):
            refs = {f"{git}/{ref}" for ref in refs_in(self._trees, self._trees.find(root, git))}
            entries = filter(None, (self._trees.find(root, folder) for folder in folders))
            if refs & folders or not all(map(_is_tree, entries)):
                return True
            if any(folder in paths for ref in refs for folder in _above(ref)):
                return True
        return False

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
            if old and new.ref == TOO_LARGE:
                return NO_ROOM
            quiet = new.ref == REBUILDABLE and not old
            return "-" if quiet else f"no checkpoint holds what is there: {REASONS[new.ref]}"
        is_missing = not new and not (git and _ref_of(each) in self._packed_now(git))
        is_ref_returning = old is not None or not new or new.is_tree
        if is_ref_returning and not _is_tree(old) and self._is_name_taken(git, _ref_of(each)):
            return "its name clashes with a newer one, as `a` does with `a/b`"
        is_history = not (each.is_git_object or each.in_git.startswith(("config", "hooks", "info")))
        if git in self._without_pack and is_history and not is_named:
            return NO_PACK
        # Bringing back what is missing overwrites nothing.
        if is_named or (is_missing and (each.is_git_object or any(self._paths))):
            return ""
        if path in self._yours or _owner(each) in self._yours:
            return BOTH if path in self._theirs else YOURS
        if git and not each.is_git_object:
            # A reftable holds all refs at once, and half a repository is none.
            is_new = not _is_tree(self._trees.find(self._roots[0], git))
            if git in self._reftables or (is_new and git in self._used):
                return BOTH
            if self._others_in(git).would_lose_work(each):
                return OTHER_WORKTREE
        return ""

    def _is_name_taken(self, git: str, name: str) -> bool:
        """Tells whether a new ref keeps this one out, as git can't have both `a` and `a/b`."""
        if not name.startswith("refs/"):
            return False
        if git not in self._taken:
            ends = (self._trees.find(root, git) for root in (self._roots[0], self._roots[-1]))
            old, new = (refs_in(self._trees, folder) for folder in ends)
            # Meanwhile nothing is taken, as a new ref's own reason doesn't depend on this.
            self._taken[git], staying = (set(), set()), set()
            for ref in new.keys() - old.keys():
                path = f"{git}/{ref}"
                added = Difference(path, None, self._trees.find(self._roots[-1], path), git)
                if not is_selected(path, self._paths) or self._reason(added):
                    staying.add(ref)
            self._taken[git] = staying, {folder for ref in staying for folder in _above(ref)}
        names, folders = self._taken[git]
        return name in folders or not names.isdisjoint(_above(name))

    def _packed_now(self, git: str) -> dict[str, str]:
        if git not in self._packed:
            self._packed[git] = packed_refs(self._trees, self._trees.find(self._roots[-1], git))
        return self._packed[git]

    def _others_in(self, git: str) -> OtherWorktrees:
        if git not in self._others:
            self._others[git] = OtherWorktrees(self._trees, self._workspace, self._roots, git)
        return self._others[git]


def _spare_objects_beside_gaps(found: list[Difference], reasons: dict[str, str]) -> None:
    """Only adds objects to a repository in which a pack that has come or gone is left out.

    What is there may hold the only copy of its history, and a pack is of no use without its index.
    """
    objects = [each for each in found if each.is_git_object]
    gaps = [e for e in objects if any(entry and entry.is_gap for entry in (e.old, e.new))]
    gits = {each.git for each in gaps if not is_locked(each)}
    stems = {os.path.splitext(each.path)[0] for each in gaps}
    for each in objects:
        if each.git in gits and reasons.get(each.path) == "" and not is_locked(each):
            names_packs = each.in_git.startswith(("objects/pack/multi-", "objects/info/"))
            if each.new or names_packs or os.path.splitext(each.path)[0] in stems:
                reasons[each.path] = "-"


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
