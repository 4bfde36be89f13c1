"""Finds the files in writable folders that the host might run."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress

from enclave_tui.base.folder_search import listing, search
from enclave_tui.base.paths import PathSet, lineage, real_path, with_ending
from enclave_tui.base.spelling import fold
from enclave_tui.policy.git_config import global_config
from enclave_tui.quarantine import rules
from enclave_tui.quarantine.entries import DISARMED
from enclave_tui.quarantine.hook_managers import hook_names, read_by_hooks
from enclave_tui.quarantine.push_targets import push_targets
from enclave_tui.quarantine.references import work_tree_of
from enclave_tui.quarantine.repository import Repository, pointed_path
from enclave_tui.quarantine.rules import Kind
from enclave_tui.quarantine.scope import Places

_MAX_DEPTH = 100
# A file, its kind, and the bare repository that it belongs to, if any.
Examine = Callable[[str, Kind, str], None]


class Finder:
    """Hands each candidate to `examine`, and goes on by whatever that leaves in place."""

    def __init__(self, examine: Examine, is_skipped: Callable[[str], bool]) -> None:
        self._hand_on, self._is_skipped = examine, is_skipped
        # The first part of each name that counts → the rest of it, and its kind.
        self._names: dict[str, list[tuple[list[str], Kind]]] = {}
        for name, kind in rules.named().items():
            first, *rest = name.split("/")
            self._names.setdefault(first, []).append((rest, kind))
        self._wanted = rules.first_names()
        self._marks: list[str] = []
        self._roots, self._unsearched = PathSet(), PathSet()
        self._seen: set[tuple[str, str]] = set()
        # The folders in which a change matters most.
        self.folders: set[str] = set()
        # The latest pass's candidates, and the configs, links and pointers that it went by.
        self.examined: set[str] = set()
        self.followed: set[str] = set()
        # Whether to open a folder that nobody can enter, and the modes of those that were opened.
        self.may_unlock: Callable[[str], bool] = lambda folder: False
        self._locked: dict[str, int] = {}

    def search(self, roots: list[str]) -> None:
        """Looks through every folder for repositories and for the names that count."""
        self._marks = []
        for root in roots:
            for _ in range(_MAX_DEPTH):
                found = search(root, f"quarantine {sorted(self._wanted)}", self._visit)
                # Git can enter a folder that nobody can list.
                if not [folder for folder in found.closed if self._open(folder)]:
                    break
            self._marks += found.paths

    def _open(self, folder: str) -> bool:
        mode = os.lstat(folder).st_mode
        if self._is_skipped(folder) or real_path(folder) != folder:
            return False
        if not mode & 0o100:
            if self._locked.keys().isdisjoint(lineage(folder)) and not self.may_unlock(folder):
                return False
            self._locked[folder] = mode & 0o7777
        os.chmod(folder, mode & 0o7777 | 0o500)
        return True

    def lock_again(self) -> None:
        while self._locked:
            folder, mode = self._locked.popitem()
            with suppress(OSError):
                if real_path(folder) == folder:
                    os.chmod(folder, mode)

    def _visit(
        self, folder: str, names: list[str], folders: list[str]
    ) -> tuple[list[str], list[str]]:
        lower = {fold(name): name for name in names}
        marks = [name for name in names if fold(name) in self._wanted]
        if "head" in lower and ("objects" in lower or "commondir" in lower):
            marks.append("HEAD")
        if folder.endswith("/.git"):
            # Git enters these only through a pointer, and we follow those.
            folders = [name for name in folders if name not in ("objects", "refs", "logs", "lfs")]
        return marks, folders

    def examine_all(self, places: Places) -> None:
        """Examines what the latest search found, and whatever is at the top of each root."""
        self._roots, self._seen, self.folders = PathSet(places.roots), set(), set(places.roots)
        self._unsearched = PathSet(places.unsearched)
        tops = [
            f"{root}/{name}"
            for root in places.roots
            for name in listing(root)[0]
            if fold(name) in self._wanted
        ]
        self._user_config = global_config()
        self.examined, self.followed = set(), set(self._user_config.files)
        for mark in dict.fromkeys([*tops, *self._marks]):
            folder, _, name = mark.rpartition("/")
            if name == "HEAD":
                self._git_folder(folder, "")
            elif fold(name) == ".git":
                self._work_tree(folder, mark)
            elif not any(rules.is_in_a_package(folder[len(root) :]) for root in self._above(mark)):
                for rest, kind in self._names[fold(name)]:
                    self._descend(mark, rest, kind)
        # The hooks of a repository around a root may lie in the root, or obey files there.
        starts = (r if os.path.lexists(f"{r}/.git") else os.path.dirname(r) for r in places.roots)
        for tree in filter(None, map(work_tree_of, dict.fromkeys(starts))):
            if target := self._follow(f"{tree}/.git"):
                self._git_folder(target, tree)
        for path in places.named:
            self.folders.add(os.path.dirname(path))
            for each in with_ending(path):
                self._descend(each, [], "always")

    def _examine(self, path: str, kind: Kind, bare: str) -> None:
        self.examined.add(path)
        self._hand_on(path, kind, bare)

    def _follow(self, pointer: str) -> str:
        """Returns the folder that a .git or a commondir leads to, or "" if there is none."""
        return real_path(named) if (named := self._read_pointer(pointer)) else ""

    def _read_pointer(self, pointer: str) -> str:
        named = pointed_path(pointer)
        self.followed.update(filter(None, (pointer, named)))
        return named

    def _above(self, path: str) -> Iterator[str]:
        return (step for step in lineage(path) if step in self._roots)

    def _is_searched(self, path: str) -> bool:
        return self._roots.covers(path)

    def _through(self, path: str, kind: Kind, bare: str = "") -> str:
        """Examines a link. If it stays and leads to a searched place, returns that place."""
        if not os.path.islink(path):
            return path
        self.followed.add(path)
        real = real_path(path)
        # Linking a skill from one agent's folder into another's is everyday work.
        if kind != "markdown" or not self._is_searched(real):
            self._examine(path, "always" if kind == "markdown" else kind, bare)
        return real if os.path.islink(path) and self._is_searched(real) else ""

    def _descend(self, path: str, rest: list[str], kind: Kind, spelled: str = "") -> None:
        """Examines what the rest of a name leads to. `spelled` is the way since the name ended."""
        if not os.path.lexists(path) or path.endswith(DISARMED) or self._is_skipped(path):
            return
        own = rules.kind_in_markdown_folder(spelled) if kind == "markdown" else kind
        if kind == "managed" and (path, "hook") in self._seen:
            return
        link_kind = "always" if rest or (own == "always" and kind == "markdown") else kind
        path = self._through(path, link_kind)
        if not path or self._is_skipped(path):
            return
        if not os.path.isdir(path):
            if own and not rest:
                self._examine(path, own, "")
            return
        self.folders.add(path)
        if rest:
            self._descend(f"{path}/{rest[0]}", rest[1:], kind)
        elif (path, f"{kind} {own}") not in self._seen and spelled.count("/") < _MAX_DEPTH:
            self._seen.add((path, f"{kind} {own}"))
            for name in listing(path)[0]:
                below = f"{path}/{name}"
                if not spelled and rules.is_markdown_folder(below):
                    self._descend(below, [], "markdown")
                elif name != "node_modules" or kind in ("always", "managed"):
                    self._descend(below, [], kind, f"{spelled}/{name}")

    def _work_tree(self, tree: str, entry: str) -> None:
        if os.path.islink(entry) or not os.path.isdir(entry):
            self._examine(entry, "pointer", "")
        if target := self._follow(entry):
            self._git_folder(target, tree)

    def _git_folder(self, own: str, tree: str) -> None:
        if not os.path.isdir(own) or not self._is_new(own, tree):
            return
        self._file(f"{own}/commondir", "pointer", "")
        self._read_pointer(f"{own}/commondir")
        repository = Repository(own, tree)
        common = repository.common
        bare = "" if common.endswith("/.git") else common
        for path in repository.config_files:
            self._file(path, "config", bare)
        # The config is read only now, without what was just set aside.
        config = repository.config
        for path in config.files:
            if path not in repository.config_files:
                self._file(_real_folder(path), "config", bare)
        default, *chosen = map(os.path.normpath, repository.hook_folders(self._user_config))
        self._hooks(default, bare)
        for folder in chosen:
            self._hooks(folder, "")
        for path in read_by_hooks([default, *chosen], tree) if tree else ():
            if root := next(self._above(path), ""):
                self._descend(root, path[len(root) :].split("/")[1:], "managed")
        tried = list(push_targets(config.files, common, tree or own))
        self.followed.update(config.files, tried)
        for target in map(self._follow, filter(os.path.exists, tried)):
            if target and self._unsearched.covers(target):
                self._roots.add(target)
                self._git_folder(target, "")

    def _is_new(self, path: str, role: str) -> bool:
        """Tells whether this pass meets it first. Worktrees share their config and hooks."""
        is_new = (path, role) not in self._seen
        self._seen.add((path, role))
        return is_new

    def _hooks(self, path: str, bare: str) -> None:
        if not self._is_new(path, f"hooks {bare}"):
            return
        self.followed.add(path)
        root = next(self._above(path), "")
        folder = root or real_path(path)
        for name in path[len(root) :].split("/")[1:] if root else ():
            self.folders.add(folder)
            if not (folder := self._through(f"{folder}/{name}", "pointer", bare)):
                return
        if self._is_searched(folder) and not self._is_skipped(folder):
            self.folders.add(folder)
            for name in listing(folder)[0]:
                if fold(name) in hook_names():
                    self._seen.add((f"{folder}/{name}", "hook"))
                    self._file(f"{folder}/{name}", "hook", bare)

    def _file(self, path: str, kind: Kind, bare: str) -> None:
        if self._is_new(path, f"file {kind} {bare}") and self._is_searched(path):
            self.folders.add(os.path.dirname(path))
            if path := self._through(path, kind, bare):
                self._examine(path, kind, bare)


def _real_folder(path: str) -> str:
    return os.path.join(real_path(os.path.dirname(path)), os.path.basename(path))
