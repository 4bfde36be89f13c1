"""Says whether a file's content came with a commit that no sandbox made.

A commit counts as a sandbox's if a branch first reached it during a run. The sandbox can write
git's objects, so each one that we read is checked against its name.
"""

import hashlib
import os
import select
import subprocess
from collections import deque
from collections.abc import Iterator

from enclave_tui.base.files import read_store
from enclave_tui.quarantine.entries import MAX_BYTES, Content
from enclave_tui.quarantine.references import branch_tips, work_tree_of
from enclave_tui.quarantine.scope import LiveRuns, Scope
from enclave_tui.quarantine.store import Store

# Content that only older commits hold is asked about.
MAX_COMMITS = 3000
_PATIENCE_SECONDS = 2
_RUN_SHAPE = {"before": list[str], "after": list[str]}
GIT_ENVIRONMENT = {
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_LAZY_FETCH": "1",
}


class History:
    """The latest commits of a run's repository, read through one `git cat-file`."""

    def __init__(self, store: Store, scope: Scope) -> None:
        self._tips = branch_tips(scope.repository)
        self._hash = "sha256" if self._tips and len(self._tips[0]) == 64 else "sha1"
        # For each run that moved a branch: the tips before it, and the new ones after it.
        self._runs = [(s.tips, [*{*self._tips} - {*s.tips}]) for s in LiveRuns(store).scopes()]
        for name in store.names_in("commits"):
            if record := read_store(f"{store.folder}/commits/{name}", _RUN_SHAPE, "Delete it."):
                self._runs.append((record["before"], record["after"]))
        self._git = subprocess.Popen(
            [scope.git, f"--git-dir={scope.repository}", "cat-file", "--batch"],
            env=GIT_ENVIRONMENT,
            cwd="/",
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._unread = b""
        # Each commit → its tree and its parents.
        self._commits: dict[str, tuple[str, list[str]]] = {}
        self._found: dict[tuple[str, str], str] = {}

    def close(self) -> None:
        self._git.kill()
        self._git.communicate()

    def blob(self, name: str) -> bytes | None:
        return self._read(name, b"blob")

    def vouches_for(self, path: str, content: Content) -> bool:
        names = os.path.relpath(path, work_tree_of(os.path.dirname(path)) or "/").split("/")
        # A checkout may have converted the line endings.
        forms = {content.data, content.data.replace(b"\r\n", b"\n")}
        blobs = [self._name_of(b"blob", data) for data in forms]
        try:
            present = [blob for blob in blobs if self.blob(blob) is not None]
            origins = (c for blob in present for c in self._origins(names, blob, content.is_link))
            return any(not self._is_a_sandboxes(commit) for commit in origins)
        except (OSError, ValueError):
            self._git.kill()
            return False

    def _origins(self, names: list[str], blob: str, is_link: bool) -> Iterator[str]:
        """Yields the commits that brought this blob to this path."""
        self._load()
        wanted = f"{'link' if is_link else ''}{blob}"
        for commit, (tree, parents) in self._commits.items():
            if self._lookup(tree, names) == wanted:
                trees = (self._commits[each][0] for each in parents if each in self._commits)
                if all(self._lookup(earlier, names) != wanted for earlier in trees):
                    yield commit

    def _is_a_sandboxes(self, commit: str) -> bool:
        children: dict[str, list[str]] = {}
        for child, (_, parents) in self._commits.items():
            for parent in parents:
                children.setdefault(parent, []).append(child)
        later, pending = {commit}, [commit]
        while pending:
            fresh = set(children.get(pending.pop(), ())) - later
            later |= fresh
            pending += fresh
        return any(later.intersection(new) and later.isdisjoint(old) for old, new in self._runs)

    def _load(self) -> None:
        if self._commits:
            return
        pending = deque([*self._tips, *(tip for old, new in self._runs for tip in (*new, *old))])
        limit = MAX_COMMITS + len(set(pending))
        while pending and len(self._commits) < limit:
            commit = pending.popleft()
            if commit not in self._commits and (text := self._read(commit, b"commit")):
                header = text.partition(b"\n\n")[0].decode(errors="replace").split("\n")
                parents = [line[7:] for line in header if line.startswith("parent ")]
                self._commits[commit] = header[0].removeprefix("tree "), parents
                pending += parents

    def _lookup(self, tree: str, names: list[str]) -> str:
        for name in names:
            if (tree, name) not in self._found:
                self._found[tree, name] = self._entry(tree, os.fsencode(name))
            tree = self._found[tree, name]
        return tree

    def _entry(self, tree: str, name: bytes) -> str:
        data, start, size = self._read(tree, b"tree") or b"", 0, len(tree) // 2
        while name in data and start < len(data):
            end = data.index(b"\0", start) + 1
            mode, _, found = data[start : end - 1].partition(b" ")
            if found == name:
                return ("link" if mode == b"120000" else "") + data[end : end + size].hex()
            start = end + size
        return ""

    def _name_of(self, kind: bytes, data: bytes) -> str:
        return hashlib.new(self._hash, b"%s %d\0%s" % (kind, len(data), data)).hexdigest()

    def _read(self, name: str, kind: bytes) -> bytes | None:
        if len(name) not in (40, 64) or not name.isalnum():
            return None
        assert self._git.stdin
        self._git.stdin.write(f"{name}\n".encode())
        while b"\n" not in self._unread:
            self._receive()
        header, _, self._unread = self._unread.partition(b"\n")
        if header.endswith(b" missing"):
            return None
        if (size := int(header.split()[-1])) > MAX_BYTES:
            raise ValueError(size)
        while len(self._unread) <= size:
            self._receive()
        data, self._unread = self._unread[:size], self._unread[size + 1 :]
        return data if self._name_of(kind, data) == name else None

    def _receive(self) -> None:
        assert self._git.stdout
        ready = select.select([self._git.stdout], [], [], _PATIENCE_SECONDS)[0]
        if not ready or not (more := self._git.stdout.read(1 << 16)):
            raise TimeoutError
        self._unread += more
