"""What differs between two trees, as people want to see it."""

from collections.abc import Container, Sequence
from functools import cache, partial
from stat import S_ISDIR

from enclave_tui.base import data
from enclave_tui.base.fast_imports import Literal, NamedTuple
from enclave_tui.base.paths import is_within
from enclave_tui.base.text import counted
from enclave_tui.checkpoints.compare import Difference, differences
from enclave_tui.checkpoints.git_words import GitEvent, git_events
from enclave_tui.checkpoints.objects import Objects
from enclave_tui.checkpoints.trees import CHANGING, EXCLUDED, TOO_LARGE, UNREADABLE, Entry, Trees

# A deletion is a mass deletion from this many files on, or from half of them if that is five.
MASS_DELETION = 50
Kind = Literal["added", "deleted", "modified"]


class Change(NamedTuple):
    # Relative to the workspace, and untrusted: show it through `visible`.
    path: str
    change: Kind
    old: Entry | None
    new: Entry | None
    # A git folder is a single change, which these describe.
    git: tuple[GitEvent, ...] = ()

    @property
    def is_folder(self) -> bool:
        return all(S_ISDIR(entry.mode) for entry in (self.old, self.new) if entry)

    @property
    def host_may_run(self) -> bool:
        return self.new is not None and not self.is_folder and host_may_run(self.path)


class Summary(NamedTuple):
    added: int = 0
    modified: int = 0
    deleted: int = 0
    # Visible lines about a mass deletion or lost history.
    warnings: tuple[str, ...] = ()

    @property
    def total(self) -> int:
        return self.added + self.modified + self.deleted


def host_may_run(path: str) -> bool:
    endings, folders = _marked()
    return f"/{path}".endswith(endings) or any(folder in f"/{path}" for folder in folders)


@cache
def _marked() -> tuple[tuple[str, ...], list[str]]:
    entries = [f"/{each}" for each in data.load("builtin/checkpoints")["host_may_run"]]
    endings = tuple(each.removeprefix("/*") for each in entries if each[-1] != "/")
    return endings, [each for each in entries if each[-1] == "/"]


def is_selected(path: str, paths: Sequence[str]) -> bool:
    return not paths or any(not each or is_within(path, each) for each in paths)


def changes_between(
    objects: Objects, trees: Trees, old: str, new: str, only: Container[str] | None = None
) -> list[Change]:
    """Lists changes by path. A folder appears only if it is empty, or its mode has changed."""
    found: list[Change] = []
    repositories: dict[str, list[Difference]] = {}
    for each in differences(trees, old, new):
        if only is not None and each.path not in only:
            continue
        is_hook = each.in_git.startswith("hooks/") and not each.path.endswith(".sample")
        if each.git and not is_hook:
            repositories.setdefault(each.git, []).append(each)
        elif _is_shown(trees, each):
            found.append(change_of(each.path, each.old, each.new))
    for path, inside in repositories.items():
        before, after = trees.find(old, path), trees.find(new, path)
        is_described = partial(_is_among, only, path)
        if events := git_events(objects, trees, before, after, inside, is_described):
            found.append(change_of(path, before, after)._replace(git=tuple(events)))
    return sorted(found, key=lambda change: change.path)


def _is_among(only: Container[str] | None, folder: str, name: str) -> bool:
    return only is None or f"{folder}/{name}" in only


def change_of(path: str, old: Entry | None, new: Entry | None) -> Change:
    kind: Kind = "modified" if new else "deleted"
    return Change(path or ".", kind if old else "added", old, new)


def _is_shown(trees: Trees, difference: Difference) -> bool:
    entries = [entry for entry in (difference.old, difference.new) if entry]
    if gaps := {entry.ref for entry in entries if entry.is_gap}:
        if gaps == {EXCLUDED}:
            return not difference.new
        return gaps <= {TOO_LARGE, UNREADABLE, CHANGING}
    return len(entries) == 2 or not trees.children(entries[0])


def summarise(changes: Sequence[Change], files_before: int) -> Summary:
    kinds = [change.change for change in changes]
    deleted = sum(change.change == "deleted" and not change.is_folder for change in changes)
    # A moved file is not lost.
    arrived = {change.new.ref for change in changes if change.new}
    lost = sum(not (c.new or c.is_folder or (c.old and c.old.ref in arrived)) for c in changes)
    warnings = []
    if lost >= MASS_DELETION or (lost >= 5 and 2 * lost >= files_before):
        warnings.append(f"{counted(deleted, 'file')} deleted")
    warnings += [event.text for change in changes for event in change.git if event.lost]
    counts = (kinds.count(kind) for kind in ("added", "modified", "deleted"))
    return Summary(next(counts), next(counts), next(counts), tuple(dict.fromkeys(warnings))[:10])


def own_files(trees: Trees, root: str) -> int:
    """Counts the workspace's files, without its git folder's."""
    top, git = trees.find(root, ""), trees.find(root, ".git")
    return (top.files if top else 0) - (git.files if git else 0)
