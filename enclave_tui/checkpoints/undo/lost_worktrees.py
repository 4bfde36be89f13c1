"""Finds what other work trees lost when a run deleted the git folder that they share.

An undo's target lacks what they did later, so that comes from the last checkpoint before the loss.
"""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from stat import S_ISREG

from enclave_tui.checkpoints.compare import Difference, differences
from enclave_tui.checkpoints.git_words import text_at
from enclave_tui.checkpoints.other_worktrees import OtherWorktrees
from enclave_tui.checkpoints.trees import Entry, Trees

# A sandbox wrote that checkpoint, so only these plain data come from it.
_REF = r"refs(/[^./\0][^/\0]{0,254}){1,32}(?<!\.lock)"
_PACKED_REF = re.compile(rf"[0-9a-f]{{40,64}} {_REF}")
_OWN_FILE = re.compile(
    rf"(logs/)?{_REF}|(worktrees/[^/]+/)?(HEAD|index|logs/HEAD)"
    r"|worktrees/[^/]+/(commondir|gitdir|locked)"
)
_NEEDED_FILE = re.compile(
    r"(lfs/)?objects/[0-9a-f/]+|objects/pack/pack-[0-9a-f]+\.(pack|idx|promisor)"
    r"|shallow|(worktrees/[^/]+/)?sharedindex\.[0-9a-f]+"
)


def lost_work(
    trees: Trees, workspace: str, roots: Sequence[str], git: str
) -> dict[str, Entry | bytes]:
    """Returns their files by path, as entries or as contents. `roots` starts at the target."""
    roots = [next(same) for _, same in groupby(roots, lambda root: trees.find(root, git))]
    if not (whole := _roots_before_loss(trees, workspace, roots, git)):
        return {}
    others = OtherWorktrees(trees, workspace, whole, git)
    files: dict[str, Entry | bytes] = {
        f"{git}/{ref}": os.fsencode(f"{commit}\n")
        for ref, commit in others.moved.items()
        if _PACKED_REF.fullmatch(f"{commit} {ref}")
    }
    for each in _in_git(trees, git, whole[0], whole[-1]):
        if (file := _file_of(each, _OWN_FILE)) and others.would_lose_work(each):
            files[each.path] = file
    if not files:
        return {}
    for each in (each for pair in pairwise(whole) for each in _in_git(trees, git, *pair)):
        if (file := _file_of(each, _NEEDED_FILE)) and not (
            each.is_git_object and trees.find(whole[0], each.path)
        ):
            files[each.path] = file
    # A branch without all of its objects would break the repository for everyone.
    is_complete = not any(isinstance(each, Entry) and each.is_gap for each in files.values())
    return files if is_complete else {}


def _file_of(change: Difference, names: re.Pattern[str]) -> Entry | None:
    new = change.new
    return new if new and S_ISREG(new.mode) and names.fullmatch(change.in_git) else None


def _roots_before_loss(trees: Trees, workspace: str, roots: list[str], git: str) -> list[str]:
    """Returns the roots before git last lost its objects and a work tree that still exists."""
    known = [_existing_worktrees(trees, workspace, root, git) for root in roots]
    loss = end = next((at for at in range(len(roots) - 1, 0, -1) if known[at - 1] - known[at]), 0)
    # A checkpoint may fall in the middle of the deletion.
    while end > 1 and not any(each.new for each in _in_git(trees, git, *roots[end - 2 : end])):
        end -= 1
    gone = _in_git(trees, git, roots[end - 1], roots[loss]) if end else ()
    return roots[:end] if any(each.is_git_object and not each.new for each in gone) else []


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
