"""Tells which parts of a shared git folder belong to work trees outside the workspace."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property

from enclave_tui.base.paths import PathSet, is_within
from enclave_tui.checkpoints.compare import Difference, differences
from enclave_tui.checkpoints.git_words import STASHES, packed_refs, stashes_in, text_at
from enclave_tui.checkpoints.trees import Entry, Trees
from enclave_tui.quarantine.git_edits import Edits, edits_between
from enclave_tui.quarantine.git_settings import Setting, is_harmless
from enclave_tui.quarantine.stand_ins import MAX_CONFIG_BYTES

_OF_MAIN_WORKTREE = (
    *("HEAD", "index", "logs/HEAD", "ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG", "AUTO_MERGE"),
    *("MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"),
    *("rebase-merge", "rebase-apply", "sequencer"),
)


class OtherWorktrees:
    """Their own files, and the branches that they had at any of some roots, oldest first.

    A branch stays theirs after they have left it or been removed, since it holds their work.
    """

    def __init__(self, trees: Trees, workspace: str, roots: Iterable[str], git: str) -> None:
        self._trees, self._workspace, self._git = trees, workspace, git
        folders = [trees.find(root, git) for root in roots]
        self._old, self._new = folders[0], folders[-1]
        # What was ours at first stays ours, unless they have it now.
        ours = self._parts_of(folders[:1], own=True) - self._parts_of(folders[-1:], own=False)
        parts = self._parts_of(folders, own=False) - ours
        self._parts = PathSet(f"/{part}" for part in parts)
        self.exist = bool(parts)

    def _parts_of(self, folders: list[Entry | None], *, own: bool) -> set[str]:
        remotes = self._trees.children(self._trees.below(self._new, "refs/remotes"))
        parts: set[str] = set()
        for files, branch, is_own in self._checkouts(folders):
            if is_own == own:
                name = branch.removeprefix("refs/heads/")
                refs = [branch, *(f"refs/remotes/{r}/{name}" for r in remotes)] if branch else []
                parts.update(files, refs, (f"logs/{ref}" for ref in refs))
        return parts

    def _checkouts(self, folders: list[Entry | None]) -> Iterator[tuple[Iterable[str], str, bool]]:
        """Yields each work tree's files in the git folder, its branch, and whether it is ours."""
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
                yield [f"worktrees/{name}"], self._branch_of(entry), is_own
            is_main_theirs = is_linked and self._git.startswith("../")
            yield _OF_MAIN_WORKTREE, self._branch_of(folder), not is_main_theirs

    def _branch_of(self, folder: Entry | None) -> str:
        return text_at(self._trees, folder, "HEAD").partition("ref: ")[2]

    def has(self, in_git: str) -> bool:
        return self._parts.covers(f"/{in_git}")

    def would_lose_work(self, change: Difference) -> bool:
        """Tells whether putting this back, as the first root has it, takes anything from them."""
        if not self.exist:
            return False
        if not change.new:
            # What is missing can come back, but an old loose ref would hide the packed one.
            return change.in_git in self._newly_packed
        if change.in_git == "packed-refs":
            return bool(self._newly_packed)
        if change.in_git in ("refs/stash", STASHES):
            return self._has_stashed
        return self.has(change.in_git) or self.has_gained_upstream(change)

    @cached_property
    def _has_stashed(self) -> bool:
        """Whether a new stash was made on one of their branches. All work trees share one list."""
        old, new = (stashes_in(self._trees, folder) for folder in (self._old, self._new))
        titles = (title for commit, title in new.items() if commit not in old)
        branches = (title.partition(":")[0].rpartition(" ")[2] for title in titles)
        return any(self.has(f"refs/heads/{name}") for name in branches)

    @cached_property
    def _newly_packed(self) -> set[str]:
        """Their refs that have moved, and whose present commit only packed-refs records."""
        trees = self._trees
        old, new = (packed_refs(trees, folder) for folder in (self._old, self._new))
        return {
            ref
            for ref, commit in new.items()
            if self.has(ref) and not trees.below(self._new, ref)
            if commit != (text_at(trees, self._old, ref) or old.get(ref))
        }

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
