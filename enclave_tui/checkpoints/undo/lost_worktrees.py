"""Finds what other work trees lost when a run deleted the git folder that they share.

An undo's target lacks what they did later, so that comes from the last checkpoint before the loss.
"""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from enclave_tui.checkpoints.compare import Difference, differences
from enclave_tui.checkpoints.git_words import text_at
from enclave_tui.checkpoints.other_worktrees import OtherWorktrees
from enclave_tui.checkpoints.trees import Entry, Trees

# These describe the objects of one moment, or name another repository's.
_NOT_OBJECTS = ("objects/info/", "objects/pack/multi-")
# A sandbox writes packed-refs, so a name there may be anything, such as a path that leads out.
_PACKED_REF = re.compile(r"[0-9a-f]{40,64} refs(/[^./\0][^/\0]{0,254}){1,32}")


def lost_work(
    trees: Trees, workspace: str, roots: Sequence[str], git: str
) -> dict[str, Entry | bytes]:
    """Returns their files by path, as entries or as contents. `roots` starts at the target."""
    roots = [root for root, _ in groupby(roots)]
    if not (whole := _roots_before_loss(trees, workspace, roots, git)):
        return {}
    others = OtherWorktrees(trees, workspace, whole, git)
    files: dict[str, Entry | bytes] = {
        f"{git}/{ref}": os.fsencode(f"{commit}\n")
        for ref, commit in others.moved.items()
        if _PACKED_REF.fullmatch(f"{commit} {ref}")
    }
    for each in _in_git(trees, git, whole[0], whole[-1]):
        is_file = each.new and not (each.new.is_tree or each.path.endswith(".lock"))
        if each.new and is_file and others.would_lose_work(each):
            files[each.path] = each.new
    if not files:
        return {}
    for each in (each for pair in pairwise(whole) for each in _in_git(trees, git, *pair)):
        is_object = each.is_git_object and not each.in_git.startswith(_NOT_OBJECTS)
        if is_object and each.new and not (each.new.is_tree or trees.find(whole[0], each.path)):
            files[each.path] = each.new
    # A branch without all of its objects would break the repository for everyone.
    is_complete = not any(isinstance(each, Entry) and each.is_gap for each in files.values())
    return files if is_complete else {}


def _roots_before_loss(trees: Trees, workspace: str, roots: list[str], git: str) -> list[str]:
    """Returns the roots before git last forgot a work tree that still exists, if it did."""
    known = [_existing_worktrees(trees, workspace, root, git) for root in roots]
    end = next((at for at in range(len(roots) - 1, 0, -1) if known[at - 1] - known[at]), 0)
    # A checkpoint may fall in the middle of the deletion.
    while end > 1 and _was_cut(trees, git, roots[end - 2], roots[end - 1]):
        end -= 1
    return roots[:end]


def _was_cut(trees: Trees, git: str, old: str, new: str) -> bool:
    """Tells whether a step only removed things, where `git gc` would also have added a pack."""
    found = list(_in_git(trees, git, old, new))
    return any(not each.new for each in found) and all(each.old for each in found)


def _existing_worktrees(trees: Trees, workspace: str, root: str, git: str) -> set[str]:
    folder = f"{git}/worktrees"
    return {
        name
        for name, entry in trees.children(trees.find(root, folder)).items()
        if trees.below(entry, "HEAD") and (pointer := text_at(trees, entry, "gitdir"))
        if os.path.lexists(os.path.normpath(os.path.join(workspace, folder, name, pointer)))
    }


def _in_git(trees: Trees, git: str, old: str, new: str) -> Iterator[Difference]:
    return (each for each in differences(trees, old, new) if each.git == git)
