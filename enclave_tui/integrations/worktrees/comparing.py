"""Compares a worktree's files, committed or not, with where it left its base."""

import hashlib
import os
import stat
from collections.abc import Collection, Container

from enclave_tui.base import walk
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import visible
from enclave_tui.checkpoints.changes import Change, change_of
from enclave_tui.checkpoints.file_diff import MAX_BYTES
from enclave_tui.checkpoints.trees import Entry, Trees
from enclave_tui.integrations.worktrees.git import Git
from enclave_tui.integrations.worktrees.worktree import Worktree

# Status would otherwise start git in a nested repository, whose settings a sandbox can write.
STATUS = ("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all")
# Removed from the index. If the file is still there, git now ignores it.
UNTRACKED = "D "


def uncommitted(git: Git) -> dict[str, str]:
    """Maps each path to git's two letters for it. A nested repository's ends with a slash."""
    return {line[3:]: line[:2] for line in git.names(*STATUS, "--untracked-files=all")}


def differing(git: Git, old: str, new: str) -> list[str]:
    return git.names("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new)


def entries_in(git: Git, commit: str, paths: Collection[str]) -> dict[str, Entry]:
    found = {}
    for line in git.names("ls-tree", "-r", "-l", "-z", commit) if paths else ():
        facts, _, path = line.partition("\t")
        if path in paths:
            mode, _, name, size = facts.split()
            if size.isdigit():
                found[path] = Entry(int(mode, 8), int(size), 1, 0, name)
    return found


class Comparison:
    def __init__(self, worktree: Worktree) -> None:
        self._folder, self.git = worktree.folder, worktree.git()
        git, main = self.git, Git(worktree.project)
        self.head = git.commit_at("HEAD")
        # A base that was deleted gives way to what the main checkout is on.
        self.base = worktree.base if git.commit_at(f"refs/heads/{worktree.base}") else main.branch()
        self.base_tip = main.commit_at(f"refs/heads/{self.base}" if self.base else "HEAD")
        self.fork = git.attempt("merge-base", self.base_tip, self.head).stdout.decode().strip()
        if not self.fork:
            raise EnclaveError(f"This worktree shares no history with {visible(self.base)}.")
        self.commits = int(git.line("rev-list", "--count", f"{self.base_tip}..{self.head}"))
        self.uncommitted = uncommitted(git)
        self.trees = Trees(self._read)

    def changes(self) -> list[Change]:
        paths = {*differing(self.git, self.fork, self.head), *self.uncommitted}
        before = entries_in(self.git, self.fork, paths)
        pairs = ((p.rstrip("/"), before.get(p), self._now(p, before)) for p in sorted(paths))
        return [change_of(*each) for each in pairs if not self._is_same(*each[1:])]

    def _now(self, path: str, before: Container[str]) -> Entry | None:
        entry = None if self.uncommitted.get(path) == UNTRACKED else self._entry(path.rstrip("/"))
        # A folder in a file's place is listed by what it holds.
        return None if entry and stat.S_ISDIR(entry.mode) and path in before else entry

    def _entry(self, path: str) -> Entry | None:
        folder, _, name = path.rpartition("/")
        if ".." in path.split("/"):
            return None
        try:
            descriptor = walk.open_folder(self._folder, folder)
        except OSError:
            return None
        try:
            mode, size, changed, *_ = walk.stamp_in(descriptor, name)
        finally:
            os.close(descriptor)
        # Git records only whether a file is executable.
        bits = (0o755 if mode & 0o100 else 0o644) if stat.S_ISREG(mode) else 0
        return Entry(stat.S_IFMT(mode) | bits, size, 1, 0, f"{changed}/{path}") if mode else None

    def _is_same(self, old: Entry | None, new: Entry | None) -> bool:
        if not (old and new and old[:2] == new[:2] and new.size <= MAX_BYTES):
            return old == new
        blob = b"blob %d\0%s" % (new.size, self._read(new.ref))
        return hashlib.new("sha1" if len(old.ref) == 40 else "sha256", blob).hexdigest() == old.ref

    def _read(self, ref: str) -> bytes:
        if not (path := ref.partition("/")[2]):
            return self.git.output("cat-file", "blob", ref)
        try:
            if os.path.islink(place := f"{self._folder}/{path}"):
                return os.fsencode(os.readlink(place))
            with open(walk.open_file(self._folder, path), "rb") as file:
                return file.read(MAX_BYTES) or b""
        except OSError:
            return b""  # It has gone since, and the next comparison says so.
