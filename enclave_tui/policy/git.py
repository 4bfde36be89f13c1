"""Finds what git needs to write in a folder, and what it would later run on the host."""

import os
from collections.abc import Iterator

from enclave_tui.base import locations
from enclave_tui.base.folder_search import listing, search
from enclave_tui.base.paths import is_within, lineage
from enclave_tui.policy.git_config import GitConfig, git_text
from enclave_tui.policy.resolver import Resolver
from enclave_tui.policy.rules import IfMissing

# Tools fill these and remove them whole, which a protected repository in one would prevent.
_NOT_SEARCHED = (
    *(".git", "node_modules", "__pycache__", "site-packages", "target", "build"),
    *(".build", ".cache", ".terraform", ".tox", ".venv"),
)
_QUERY = f"repositories outside {_NOT_SEARCHED}"
# With all of the home writable, so are the shell's start-up files, and a long search gains nothing.
_DEPTH_AROUND_HOME = 3


class GitPaths:
    def __init__(
        self,
        root: str,
        global_config: GitConfig,
        *,
        use_enclosing: bool = False,
        resolver: Resolver | None = None,
    ) -> None:
        # The root's own work tree, and its git folder when that lies outside the root.
        self.top = self.outside = ""
        # A git folder that the root points to, but that doesn't point back.
        self.unconfirmed = ""
        # Every work tree found, linked ones included.
        self.trees: set[str] = set()
        self.protected: dict[str, IfMissing] = {}
        # What `git init` would create: reported, but not refused.
        self.watched: list[str] = []
        self._root = root
        self._global_hooks = global_config["core.hookspath"]
        self._seen: set[str] = set()
        self._resolver = resolver or Resolver()
        self._real = self._resolver.real

        if not os.path.lexists(f"{root}/.git"):
            self._await_repository(f"{root}/.git")
        home = locations.home()
        self._holds_home = is_within(home, root)
        candidates = lineage(root) if use_enclosing else [root]
        top = next((tree for tree in candidates if os.path.lexists(f"{tree}/.git")), "")
        # A repository of dotfiles doesn't make the folders below it its projects, nor does one
        # that another user left in /tmp.
        if top == root or (top and not is_within(home, top) and _is_private(top)):
            self.top = top
            self._add_work_tree(top)
        if not root.endswith("/.git"):
            self._add_nested()

    def _await_repository(self, folder: str) -> None:
        self.watched += [f"{folder}/hooks", f"{folder}/config"]
        self.protected[f"{folder}/commondir"] = "remove"

    def _add_work_tree(self, tree: str) -> None:
        entry = f"{tree}/.git"
        if os.path.isdir(entry) and not os.path.islink(entry):
            if not _is_git_folder(entry):
                self._await_repository(entry)
                return
            common, genuine = entry, True
        else:
            self.protected[entry] = ""
            pointer = ".git" if os.path.isdir(entry) else git_text(entry).removeprefix("gitdir: ")
            folder = self._real(tree, pointer)
            if (folder in self._seen and tree in self.trees) or not _is_git_folder(folder):
                return
            # A sandbox could have written the pointer. Only a git folder that points back counts.
            if os.path.basename(os.path.dirname(folder)) == "worktrees":
                common = os.path.dirname(os.path.dirname(folder))
                genuine = self._real(folder, git_text(f"{folder}/gitdir")) == entry
            else:
                common = folder
                trees = GitConfig(f"{folder}/config")["core.worktree"]
                genuine = any(self._real(folder, back) == tree for back in trees)
        if tree == self.top and not is_within(common, self._root):
            self.outside, self.unconfirmed = (common, "") if genuine else ("", common)
        if genuine or is_within(common, self._root):
            self._add_git_folder(common, tree)

    def _add_git_folder(self, folder: str, tree: str) -> None:
        if folder in self._seen and (not tree or tree in self.trees):
            return
        self._seen.add(folder)
        linked = _subfolders(f"{folder}/worktrees")
        config = GitConfig(
            f"{folder}/config", *(f"{own}/config.worktree" for own in (folder, *linked))
        )
        self.protected |= dict.fromkeys(config.files, "report")
        self.protected |= {f"{folder}/hooks": "report", f"{folder}/commondir": "report"}
        # A bare repository may be a tracked test fixture, which we must leave as it is.
        if ".git" in folder.split("/") or not is_within(folder, self._root):
            self.protected |= {f"{folder}/hooks": "folder", f"{folder}/config": "file"}
            self.protected[f"{folder}/commondir"] = "remove"
            # A harmless setting makes git obey these, so they can't be left for a sandbox to make.
            self.protected |= {f"{own}/config.worktree": "file" for own in (folder, *linked)}

        trees = [tree] if tree else [self._real(folder, each) for each in config["core.worktree"]]
        for own in linked:
            self.protected |= {f"{own}/commondir": "report", f"{own}/gitdir": "report"}
            trees.append(os.path.dirname(self._real(own, git_text(f"{own}/gitdir") or ".git")))
        self.trees.update(trees)
        for each in trees:
            if os.path.isfile(f"{each}/.git"):
                self.protected[f"{each}/.git"] = ""
        hooks = self._global_hooks + config["core.hookspath"]
        for path in {os.path.join(start, each) for start in trees or [folder] for each in hooks}:
            self._add_hooks(path)
        self._add_hooks(f"{folder}/hooks")
        for own in (folder, *linked):
            for module in _submodules(f"{own}/modules"):
                self._add_git_folder(module, "")

    def _add_hooks(self, folder: str) -> None:
        if is_within(self._root, self._real(folder)):
            return
        self.protected.setdefault(folder, "report")
        # A hook is often a link to a script in the work tree.
        for entry in _listing(folder):
            if entry.is_symlink():
                self.protected[entry.path] = "report"

    def _add_nested(self) -> None:
        found = search(self._root, _QUERY, self._visit, self._resolver.seen)
        self.protected |= dict.fromkeys(found.closed, "")
        for path in found.paths:
            folder, _, name = path.rpartition("/")
            if name != ".git":
                self._add_git_folder(folder, "")
            elif folder != self._root:
                self._add_work_tree(folder)

    def _visit(
        self, folder: str, names: list[str], subfolders: list[str]
    ) -> tuple[list[str], list[str]]:
        # A volume may ignore case, so the names only say where to look.
        listed = f"/{'/'.join(names)}/".lower()
        found = [".git"] if "/.git/" in listed and os.path.lexists(f"{folder}/.git") else []
        if "/objects/" in listed and os.path.isdir(f"{folder}/objects") and _is_git_folder(folder):
            found.append("objects")
            # A sandbox could dress any folder as a bare repository, to hide those below it.
            subfolders = [name for name in subfolders if name not in ("objects", "refs")]
        if self._holds_home:
            depth = folder.rstrip("/").count("/") - self._root.rstrip("/").count("/")
            if depth >= _DEPTH_AROUND_HOME or folder in ("/proc", "/sys", "/dev"):
                return found, []
        return found, [name for name in subfolders if name not in _NOT_SEARCHED]

    def pointers(self) -> list[str]:
        """Returns the .git files of linked work trees. Git prunes those that it can't see."""
        paths = (f"{tree}/.git" for tree in sorted(self.trees))
        real = (path for path in paths if self._real(path) == path)
        return [path for path in real if git_text(path).startswith("gitdir: ")]


def _is_private(folder: str) -> bool:
    status = os.stat(folder)
    return status.st_uid == os.getuid() and not status.st_mode & 0o002


def _is_git_folder(folder: str) -> bool:
    """Recognises a git folder even without HEAD, which an earlier sandbox could have removed."""
    return os.path.lexists(f"{folder}/HEAD") or os.path.isfile(f"{folder}/config")


def _listing(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []


def _subfolders(folder: str) -> list[str]:
    names = listing(folder)[1] if os.access(folder, os.F_OK) else []
    return sorted(f"{folder}/{name}" for name in names)


def _submodules(folder: str) -> Iterator[str]:
    """Yields the git folders of submodules. Names may hold slashes, so they lie at any depth."""
    pending = _subfolders(folder)
    if pending and os.path.islink(folder):
        return
    for path in pending:
        if _is_git_folder(path):
            yield path
        else:
            pending += _subfolders(path)
