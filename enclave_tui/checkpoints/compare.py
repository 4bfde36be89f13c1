"""Lists what differs between two trees, entering only the folders that do."""

from collections.abc import Iterator
from stat import S_ISREG

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.walk import join
from enclave_tui.checkpoints import git_index
from enclave_tui.checkpoints.trees import Entry, Trees

_IN_GIT_FOLDER = {"HEAD", "objects", "refs"}


class Difference(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None
    # The innermost git folder that it is or lies in, if any.
    git: str = ""

    @property
    def in_git(self) -> str:
        """Returns its path within the git folder."""
        return self.path[len(self.git) + 1 :] if self.git else ""

    @property
    def is_git_object(self) -> bool:
        return self.in_git.partition("/")[0] in ("objects", "lfs")


def differences(trees: Trees, old_root: str, new_root: str) -> Iterator[Difference]:
    """Yields each folder before what is in it. Nothing is known below what either leaves out."""
    if old_root != new_root:
        new = trees.listing(new_root)
        for top, entry in trees.listing(old_root).items():
            yield from _compare(trees, Difference(top, entry, new.get(top), top))


def _compare(trees: Trees, pair: Difference) -> Iterator[Difference]:
    path, old, new, git = pair
    if old == new:
        return
    if old and new and (old.is_gap or new.is_gap):
        yield pair
        return
    before, after = trees.children(old), trees.children(new)
    if path and any(
        names.keys() >= _IN_GIT_FOLDER or (names and path.rpartition("/")[2] == ".git")
        for names in (before, after)
    ):
        git = path
    if not (old and new and old.is_tree and old.mode == new.mode):
        yield Difference(path, old, new, git)
    for name in sorted(before.keys() | after.keys()):
        if before.get(name) != after.get(name):
            child = Difference(join(path, name), before.get(name), after.get(name), git)
            yield from _compare(trees, child)


def is_index_refresh(trees: Trees, difference: Difference) -> bool:
    """Tells whether git only renewed the times in its index, as `git status` does."""
    path, old, new, git = difference
    if not (git and path.endswith("/index") and old and new):
        return False
    if any(e.is_gap or not S_ISREG(e.mode) or e.size > git_index.MAX_BYTES for e in (old, new)):
        return False
    before = git_index.staged(trees.read(old.ref))
    return before is not None and before == git_index.staged(trees.read(new.ref))
