"""Tells which parts of a shared git folder belong to work trees outside the workspace."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.paths import PathSet, is_within
from enclave_tui.checkpoints.compare import Difference, differences
from enclave_tui.checkpoints.git_words import STASHES, refs_in, stashes_in, text_at
from enclave_tui.checkpoints.trees import Entry, Trees
from enclave_tui.quarantine.git_edits import Edits, edits_between
from enclave_tui.quarantine.git_settings import Setting, is_harmless
from enclave_tui.quarantine.stand_ins import MAX_CONFIG_BYTES

_OF_MAIN_WORKTREE = (
    *("HEAD", "index", "logs/HEAD", "ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG", "AUTO_MERGE"),
    *("MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"),
    *("rebase-merge", "rebase-apply", "sequencer"),
)
_SWITCH = re.compile(r"\tcheckout: moving from (\S+) to (\S+)")
_MAX_LOG_BYTES = 16 << 20
# What a stash's title has in place of a branch. No branch can have this name.
_DETACHED = "(no branch)"


class _Checkout(NamedTuple):
    # A work tree's own files in the git folder, and the path and entry of the folder they lie in.
    files: Iterable[str]
    place: str
    folder: Entry | None
    is_own: bool


class OtherWorktrees:
    """Their own files, and the branches that they had at any of some roots, oldest first.

    A branch stays theirs after they have left it or been removed, since it holds their work.
    """

    def __init__(self, trees: Trees, workspace: str, roots: Iterable[str], git: str) -> None:
        self._trees, self._workspace, self._git = trees, workspace, git
        folders = [trees.find(root, git) for root in roots]
        self._old, self._new = folders[0], folders[-1]
        self._visits: dict[str, set[str]] = {}
        # What was ours at first stays ours, unless they have it now.
        ours = self._parts_of(folders[:1], own=True) - self._parts_of(folders[-1:], own=False)
        parts = self._parts_of(folders, own=False, visited=True) - ours
        self._parts = PathSet(f"/{part}" for part in parts)
        self.exist = bool(parts)

    def _parts_of(
        self, folders: list[Entry | None], *, own: bool, visited: bool = False
    ) -> set[str]:
        remotes = self._trees.children(self._trees.below(self._new, "refs/remotes"))
        parts: set[str] = set()
        for files, place, folder, is_own in self._checkouts(folders):
            if is_own == own:
                names = {self._branch_of(folder)} | (self._visited(place) if visited else set())
                kinds = ["heads", *(f"remotes/{remote}" for remote in remotes)]
                refs = [f"refs/{kind}/{name}" for kind in kinds for name in names if name]
                parts.update(files, refs, (f"logs/{ref}" for ref in refs))
        return parts

    def _visited(self, place: str) -> set[str]:
        """Returns the branches that a work tree has worked on, also between two checkpoints."""
        if place not in self._visits:
            path = f"{place}/logs/HEAD"
            old, new = (self._trees.below(folder, path) for folder in (self._old, self._new))
            logs = [text_at(self._trees, e, "", _MAX_LOG_BYTES) for e in (old, new) if old != new]
            gained = logs[1].removeprefix(logs[0]) if logs else ""
            branch = self._branch_of(self._trees.below(self._old, place))
            # Stashing on no branch leaves no line, so being there counts.
            self._visits[place] = visits = set() if branch or not old else {_DETACHED}
            for line in filter(None, gained.split("\n")):
                if not (switch := _SWITCH.search(line)):
                    visits.add(branch or _DETACHED)
                elif f"refs/heads/{(branch := switch[2])}" not in self._refs:
                    visits.add(branch := _DETACHED)
            # A branch that they made is theirs, even if they only passed through it.
            passed = {name for pair in _SWITCH.findall(gained) for name in pair}
            visits |= {name for name in passed if f"refs/heads/{name}" not in self._first_refs}
        return self._visits[place]

    def _checkouts(self, folders: list[Entry | None]) -> Iterator[_Checkout]:
        trees, seen, is_linked = self._trees, set[tuple[str, Entry]](), False
        for folder in dict.fromkeys(folders):
            for name, entry in trees.children(trees.below(folder, "worktrees")).items():
                if (name, entry) in seen:
                    continue
                seen.add((name, entry))
                start = f"{self._workspace}/{self._git}/worktrees/{name}"
                pointer = text_at(trees, entry, "gitdir")
                tree = os.path.dirname(os.path.normpath(os.path.join(start, pointer)))
                is_linked |= is_within(self._workspace, tree)
                is_own = is_within(self._workspace, tree) or is_within(tree, self._workspace)
                yield _Checkout([f"worktrees/{name}"], f"worktrees/{name}", entry, is_own)
            is_main_theirs = is_linked and self._git.startswith("../")
            yield _Checkout(_OF_MAIN_WORKTREE, "", folder, not is_main_theirs)

    def _branch_of(self, folder: Entry | None) -> str:
        return text_at(self._trees, folder, "HEAD").partition("ref: refs/heads/")[2]

    @cached_property
    def _first_refs(self) -> dict[str, str]:
        return refs_in(self._trees, self._old)

    @cached_property
    def _refs(self) -> dict[str, str]:
        return refs_in(self._trees, self._new)

    def has(self, in_git: str) -> bool:
        return self._parts.covers(f"/{in_git}")

    def would_lose_work(self, change: Difference) -> bool:
        """Tells whether putting this back, as the first root has it, takes anything from them."""
        if not self.exist:
            return False
        if change.in_git in ("refs/stash", STASHES):
            return self._has_stashed
        is_folder = any(each and each.is_tree for each in (change.old, change.new))
        if change.in_git.startswith("refs/") and not is_folder:
            return change.in_git in self.moved
        # What is missing can come back.
        if not change.new:
            return False
        return self.has(change.in_git) or self.has_gained_upstream(change)

    @cached_property
    def _has_stashed(self) -> bool:
        """Whether a new stash was made on one of their branches. All work trees share one list."""
        old, new = (stashes_in(self._trees, folder) for folder in (self._old, self._new))
        titles = (title for commit, title in new.items() if commit not in old)
        places = {title.partition(":")[0].split(" ", 1)[-1].removeprefix("on ") for title in titles}
        return any(self.has(f"refs/heads/{name}") for name in places)

    @cached_property
    def moved(self) -> dict[str, str]:
        """Their refs that are new or have moved, whether those are loose or packed."""
        changed = self._refs.items() - self._first_refs.items()
        return {ref: commit for ref, commit in changed if self.has(ref)}

    def has_gained_upstream(self, change: Difference) -> bool:
        """Tells whether git's config only gained settings of branches, some of them theirs."""
        removed, added = self._config_edits(change)
        return (
            not removed
            and all(map(_is_branch_setting, added))
            and bool(self.upstream_edits(change).added)
        )

    def upstream_edits(self, change: Difference) -> Edits:
        """Returns the settings that their branches gained in git's config, and those replaced."""
        removed, added = self._config_edits(change)
        theirs = [
            each
            for each in filter(_is_branch_setting, added)
            if self.has(f"refs/heads/{each.key.removeprefix('branch.').rpartition('.')[0]}")
        ]
        keys = {each.key for each in theirs}
        return Edits([each for each in removed if each.key in keys], theirs)

    def _config_edits(self, change: Difference) -> Edits:
        if change.in_git != "config":
            return Edits([], [])
        old, new = (
            text_at(self._trees, f, "config", MAX_CONFIG_BYTES) for f in (self._old, self._new)
        )
        return edits_between(old, new)


def _is_branch_setting(setting: Setting) -> bool:
    return setting.key.startswith("branch.") and is_harmless(setting.key, setting.value)


def is_others_work(trees: Trees, workspace: str, old: str, new: str) -> bool:
    """Tells whether git in those work trees accounts for all that differs between two roots."""
    others: dict[str, OtherWorktrees] = {}
    for each in differences(trees, old, new):
        if not each.git:
            return False
        if each.git not in others:
            others[each.git] = OtherWorktrees(trees, workspace, (old, new), each.git)
        theirs = others[each.git]
        is_theirs = theirs.has(each.in_git) or theirs.has_gained_upstream(each)
        if not (theirs.exist and (is_theirs or _has_no_author(each))):
            return False
    return bool(others)


def _has_no_author(change: Difference) -> bool:
    """Recognises what any git command makes on its way: objects, locks and folders."""
    old, new = change.old, change.new
    if change.is_git_object:
        # Git renews the time of an object that it is asked to store again.
        return not old or bool(new and old.ref == new.ref) or "/tmp_" in change.in_git
    return change.path.endswith(".lock") or bool(new and new.is_tree and not old)
