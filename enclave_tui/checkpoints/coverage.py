"""Decides which paths a checkpoint leaves out, other than for their size."""

import os
from collections.abc import Sequence

from enclave_tui.base import data, locations
from enclave_tui.base.paths import is_within, real_path
from enclave_tui.base.walk import join, open_file, open_folder
from enclave_tui.checkpoints import git_index
from enclave_tui.checkpoints.large_files import BLOCK, blocks
from enclave_tui.settings.braces import expand_braces
from enclave_tui.settings.globs import has_glob, matcher

_CACHE_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"


class Coverage:
    """Answers for one scan, since it remembers what git tracked and ignored."""

    def __init__(self, workspace: str, exclude: Sequence[str]) -> None:
        self._workspace, self._rules = workspace, data.load("builtin/checkpoints")
        exclude = list({each for entry in exclude for each in (entry, *expand_braces(entry))})
        ours = [locations.state_folder(), locations.cache_folder(), locations.temporary_root()]
        self._plain = {self._relative(real_path(path)) for path in ours}
        self._plain |= {self._relative(entry) for entry in exclude}
        self._globs = [matcher(self._relative(entry)) for entry in exclude if has_glob(entry)]
        self._indexes: dict[str, list[bytes] | None] = {}
        self._mentioned: dict[tuple[str, str], bool] = {}
        self._tracked: dict[str, set[bytes] | None] = {}

    def _relative(self, entry: str) -> str:
        path = os.path.normpath(os.path.join(self._workspace, os.path.expanduser(entry)))
        return path[len(self._workspace) + 1 :] if is_within(path, self._workspace) else path

    def excludes(self, path: str) -> bool:
        return path in self._plain or (bool(self._globs) and any(m(path) for m in self._globs))

    def can_be_rebuilt(self, path: str, names: list[str], siblings: list[str]) -> bool:
        name, rules = path.rpartition("/")[2], self._rules
        if name in rules["folders"]:
            likely = True
        elif "pyvenv.cfg" in names:
            # `python -m venv .` puts one among a project's own files.
            likely = set(names) <= set(rules["in_virtual_environment"])
        elif "CACHEDIR.TAG" in names:
            likely = self._read(f"{path}/CACHEDIR.TAG", BLOCK).startswith(_CACHE_SIGNATURE)
        elif name in rules["output"]:
            likely = any(each in siblings for each in rules["output"][name].split())
            likely = likely and self._is_ignored(path)
        else:
            return False
        if not likely or not path or ".git" in names or {".git", ".."} & set(path.split("/")):
            return False
        return not self._is_tracked(path)

    def _read(self, path: str, limit: int) -> bytes:
        try:
            descriptor = open_file(self._workspace, path)
            try:
                return b"".join(blocks(descriptor, limit))
            finally:
                os.close(descriptor)
        except OSError:
            return b""

    def _above(self, path: str) -> list[tuple[str, str]]:
        """Returns each folder above a path, nearest first, with the path from there."""
        parts, outer = path.split("/"), self._workspace.split("/")[1:]
        found = [("/".join(parts[:n]), "/".join(parts[n:])) for n in range(len(parts))][::-1]
        for n in range(1, len(outer) + 1):
            found.append(("/".join([".."] * n), "/".join([*outer[-n:], path])))
        return found

    def _is_ignored(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        for folder, rest in self._above(path):
            text = self._read(join(folder, ".gitignore"), BLOCK).decode("utf-8-sig", "replace")
            lines = {line.strip().removesuffix("/") for line in text.splitlines()}
            if any(line.startswith("!") and name in line for line in lines):
                return False
            if lines & {name, f"**/{name}", rest, f"/{rest}"}:
                return True
            if self._index_files(folder) is not None:
                break
        return False

    def _index_files(self, tree: str) -> list[bytes] | None:
        """Returns the index of the work tree that starts here, with its shared parts."""
        if tree not in self._indexes:
            self._indexes[tree], folder = None, join(tree, ".git")
            if pointer := os.fsdecode(self._read(folder, 4096)).strip().removeprefix("gitdir: "):
                real = real_path(os.path.join(self._workspace, tree, pointer.split("\0")[0]))
                folder = os.path.relpath(real, self._workspace)
            try:
                descriptor = open_folder(self._workspace, folder)
            except (OSError, ValueError):
                return None
            names = [n for n in os.listdir(descriptor) if n == "index" or n[:12] == "sharedindex."]
            os.close(descriptor)
            self._indexes[tree] = [self._read(f"{folder}/{n}", git_index.MAX_BYTES) for n in names]
        return self._indexes[tree]

    def _is_tracked(self, path: str) -> bool:
        for tree, rest in self._above(path):
            if (indexes := self._index_files(tree)) is None:
                continue
            # Searching is far quicker than parsing, but version 4 shortens its paths.
            key = (tree, path.rpartition("/")[2])
            if key not in self._mentioned:
                word = os.fsencode(key[1])
                self._mentioned[key] = any(
                    each[7:8] not in (b"\2", b"\3") or word + b"/" in each for each in indexes
                )
            if not self._mentioned[key]:
                return False
            if tree not in self._tracked:
                self._tracked[tree] = _tracked_folders(indexes)
            folders = self._tracked[tree]
            return folders is None or os.fsencode(rest) in folders
        return False


def _tracked_folders(indexes: list[bytes]) -> set[bytes] | None:
    folders: set[bytes] = set()
    for entries in map(git_index.staged, indexes):
        if entries is None:
            return None
        for path, _ in entries:
            while (path := path.rpartition(b"/")[0]) and path not in folders:
                folders.add(path)
    return folders
