"""Tells which parts of a shared git folder belong to work trees outside the workspace."""

import os

from enclave_tui.base.paths import PathSet, is_within
from enclave_tui.checkpoints.compare import Difference, differences
from enclave_tui.checkpoints.git_words import text_at
from enclave_tui.checkpoints.trees import Trees

_OF_MAIN_WORKTREE = (
    *("HEAD", "index", "logs/HEAD", "ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG", "AUTO_MERGE"),
    *("MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"),
    *("rebase-merge", "rebase-apply", "sequencer"),
)


def parts_of_others(trees: Trees, workspace: str, root: str, git: str) -> list[str]:
    """Returns their paths within the git folder: their own files, and their branches."""
    folder = trees.find(root, git)
    parts, heads, has_own = [], [], False
    for name in trees.children(trees.below(folder, "worktrees")):
        pointer = text_at(trees, folder, f"worktrees/{name}/gitdir")
        start = f"{workspace}/{git}/worktrees/{name}"
        tree = os.path.dirname(os.path.normpath(os.path.join(start, pointer)))
        if is_within(workspace, tree):
            has_own = True
        elif not is_within(tree, workspace):
            parts.append(f"worktrees/{name}")
            heads.append(f"worktrees/{name}/HEAD")
    if has_own and git.startswith("../"):
        parts += _OF_MAIN_WORKTREE
        heads.append("HEAD")
    remotes = trees.children(trees.below(trees.below(folder, "refs"), "remotes"))
    for head in heads:
        if branch := text_at(trees, folder, head).partition("ref: ")[2]:
            name = branch.removeprefix("refs/heads/")
            refs = [branch, *(f"refs/remotes/{remote}/{name}" for remote in remotes)]
            parts += [*refs, *(f"logs/{ref}" for ref in refs)]
    return parts


def is_others_work(trees: Trees, workspace: str, old: str, new: str) -> bool:
    """Tells whether git in those work trees accounts for all that differs between two roots."""
    parts: dict[str, PathSet] = {}
    for each in differences(trees, old, new):
        if not each.git:
            return False
        if each.git not in parts:
            found = (parts_of_others(trees, workspace, root, each.git) for root in (old, new))
            parts[each.git] = PathSet(f"/{part}" for listed in found for part in listed)
        theirs = parts[each.git]
        if not (theirs and (_has_no_author(each) or theirs.covers(f"/{each.in_git}"))):
            return False
    return bool(parts)


def _has_no_author(change: Difference) -> bool:
    """Recognises what any git command makes on its way: objects, locks and folders."""
    old, new = change.old, change.new
    if change.is_git_object:
        # Git renews the time of an object that it is asked to store again.
        return not old or bool(new and old.ref == new.ref) or "/tmp_" in change.in_git
    return change.path.endswith(".lock") or bool(new and new.is_tree and not old)
