"""Turns a workspace into a tree, reading only the files whose stamps have changed.

`survey` finds what has to be read, so that its size is known before `save` copies anything.
"""

import errno
import marshal
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from stat import S_ISDIR, S_ISLNK, S_ISREG

from enclave_tui.base import parallel, walk
from enclave_tui.base.fast_imports import TYPE_CHECKING, Any, NamedTuple
from enclave_tui.base.walk import Stamp, join
from enclave_tui.checkpoints import trees
from enclave_tui.checkpoints.coverage import Coverage
from enclave_tui.checkpoints.large_files import BLOCK, blocks, digest_of
from enclave_tui.checkpoints.trees import Fields

if TYPE_CHECKING:
    from enclave_tui.checkpoints.objects import Objects

MAX_DEPTH = 128
# What an undo writes before it renames it.
TEMPORARY_NAME = ".enclave-undo.tmp"
# Something else took the name while we looked.
_REPLACED = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENXIO, errno.EINVAL)
_GONE = "!gone"
# These may be over by the next scan, whatever the stamp says.
_PASSING = (_GONE, trees.CHANGING, trees.UNREADABLE)
# For a folder: its packed names and stamps, its packed digests, whether those all hold while the
# stamps do, its subfolders, its inode and its entry.
Row = tuple[bytes, bytes, bool, list[str], int, Fields]
# For a subfolder that a worker has surveyed: its stamp, whether it has changed, and each `Changed`.
_Surveyed = tuple[Stamp, bool, list[tuple[Any, ...]]]
# For a folder's files: their entries, their packed digests, and whether those hold.
_Saved = tuple[dict[str, Fields], bytes, bool]
# Storing a file costs as much as looking at this many, and at one more for each so many bytes.
_LOOKS_PER_FILE, _BYTES_PER_LOOK = 4, 1500


class Changed(NamedTuple):
    path: str
    stamp: Stamp
    listing: bytes
    # For each name, its digest or why it is left out. It is empty where that isn't known yet.
    refs: list[str]
    subfolders: list[str]
    gap: str = ""


class Scanner:
    def __init__(self, workspace: str, exclude: Sequence[str]) -> None:
        self.workspace, self._exclude = workspace, exclude
        self.rows: dict[str, Row] = {}
        self.changed: list[Changed] = []
        self.root = ""
        self.tops: list[str] = []
        # Hears of each folder before it is read.
        self.on_folder: Callable[[int, str], None] | None = None
        self.on_read: Callable[[int], None] = lambda size: None
        # Whether a folder has to stay covered, even if it now looks as if it could be rebuilt.
        self.must_cover: Callable[[str], bool] = lambda path: False

    def survey(
        self, tops: Sequence[str], dirty: set[str] | None = None, *, everything: bool = False
    ) -> None:
        """Lists the changed folders, deepest first. Given `dirty`, it enters only those."""
        earlier, self.changed, self.tops = self.tops, [], list(tops)
        for top in set(earlier).difference(tops):
            self._forget(top)
        self._dirty, self._everything = dirty, everything
        self._coverage = Coverage(self.workspace, self._exclude)
        self._started = time.time_ns()
        self._surveyed: dict[str, _Surveyed] = {}
        if dirty is None and not self.on_folder:
            self._surveyed = self._survey_in_parallel()
        for top in tops:
            try:
                descriptor = walk.open_folder(self.workspace, top)
            except OSError as error:
                if not top or error.errno not in _REPLACED:
                    raise
                self.tops.remove(top)
                self._forget(top)
                continue
            try:
                self._visit(descriptor, top, walk.stamp_of(os.fstat(descriptor)), [])
            finally:
                os.close(descriptor)

    def changed_since_survey(self) -> set[str]:
        """Returns the folders that the survey listed, or that have changed since it began."""
        dirty = {folder.path for folder in self.changed}
        for path in self.rows:
            try:
                stamp = walk.stamp_of(os.lstat(f"{self.workspace}/{path}"))
                if walk.is_settled(stamp, self._started):
                    continue
            except OSError:
                pass  # The next survey finds out why.
            while path not in dirty:
                dirty.add(path)
                path = path.rpartition("/")[0]
        return dirty

    def _survey_in_parallel(self) -> dict[str, _Surveyed]:
        """Surveys the subfolders that were small last time, which leaves only those above them."""
        rows = self.rows
        large = [top for top in self.tops if top in rows]
        total = sum(rows[top][5][2] for top in large)
        if (count := parallel.workers_for(total)) == 1:
            return {}
        jobs = []
        for folder in large:
            for name in rows[folder][3]:
                row = rows[path := join(folder, name)]
                if row[3] and row[5][2] > total / count / 4:
                    large.append(path)
                else:
                    jobs.append((row[5][2] + 3, (folder, name)))
        shares = parallel.divide(jobs, count)
        parts = parallel.in_parallel(lambda number: self._survey_share(shares[number]), count)
        return {path: each for part in parts for path, each in part.items()}

    def _survey_share(self, share: list[tuple[str, str]]) -> dict[str, _Surveyed]:
        by_folder: dict[str, list[str]] = {}
        for folder, name in share:
            by_folder.setdefault(folder, []).append(name)
        found = {}
        for folder, names in by_folder.items():
            # The survey itself deals with whatever is not found here.
            with suppress(OSError):
                parent = walk.open_folder(self.workspace, folder)
                try:
                    siblings = os.listdir(parent)
                    for name, own in zip(names, walk.stamps_in(parent, names), strict=True):
                        changed = self._enter(parent, folder, name, own, siblings)
                        found[join(folder, name)] = own, changed, [(*c,) for c in self.changed]
                        self.changed = []
                finally:
                    os.close(parent)
                    self.changed = []
        return found

    def _visit(self, descriptor: int, path: str, own: Stamp, siblings: list[str]) -> bool:
        if self.on_folder:
            self.on_folder(descriptor, path)
        names = os.listdir(descriptor)
        if self._coverage.can_be_rebuilt(path, names, siblings) and not self.must_cover(path):
            return self._leave_out(path, own, trees.REBUILDABLE)
        stamps = walk.stamps_in(descriptor, names)
        # Later versions of marshal write equal values in different ways.
        listing, row = marshal.dumps((names, stamps), 2), self.rows.get(path)
        if row and row[0] == listing and row[2] and row[5][0] == own[0] and not self._everything:
            changed, subfolders = False, row[3]
        else:
            changed = True
            subfolders = [n for n, stamp in zip(names, stamps, strict=True) if S_ISDIR(stamp[0])]
        by_name = dict(zip(names, stamps, strict=True)) if subfolders else {}
        for name in subfolders:
            changed |= self._enter(descriptor, path, name, by_name[name], names)
        if changed:
            refs = self._known_refs(path, names, stamps)
            self.changed.append(Changed(path, own, listing, refs, subfolders))
        return changed

    def _enter(self, parent: int, folder: str, name: str, own: Stamp, siblings: list[str]) -> bool:
        path = join(folder, name)
        if (surveyed := self._surveyed.pop(path, None)) and surveyed[0] == own:
            self.changed += [Changed(*each) for each in surveyed[2]]
            return surveyed[1]
        if self._dirty is not None and path not in self._dirty:
            row = self.rows.get(path)
            if row and row[4] == own[4] and row[5][0] == own[0] and row[5][4] not in _PASSING:
                return False
        if self._coverage.excludes(path):
            return self._leave_out(path, own, trees.EXCLUDED)
        if path.count("/") >= MAX_DEPTH:
            return self._leave_out(path, own, trees.TOO_DEEP)
        try:
            descriptor = os.open(name, walk.FOLDER_FLAGS, dir_fd=parent)
            try:
                return self._visit(descriptor, path, own, siblings)
            finally:
                os.close(descriptor)
        except OSError as error:
            return self._leave_out(path, own, _reason(error))

    def _leave_out(self, path: str, own: Stamp, reason: str) -> bool:
        row = self.rows.get(path)
        if row and row[5] == (own[0], 0, 0, 1, reason):
            return False
        self.changed.append(Changed(path, own, b"", [], [], reason))
        return True

    def _known_refs(self, path: str, names: list[str], stamps: list[Stamp]) -> list[str]:
        row, known = self.rows.get(path), {}
        if row and row[0]:
            pairs = zip(*marshal.loads(row[0]), strict=True)
            known = dict(zip(pairs, marshal.loads(row[1]), strict=True))
        excludes = self._coverage.excludes
        return [
            known.get(pair) or (trees.EXCLUDED if excludes(join(path, pair[0])) else "")
            for pair in zip(names, stamps, strict=True)
        ]

    def files(self) -> Iterator[tuple[int, list[str], int]]:
        """Yields each file of the changed folders: its size, and where its digest is noted."""
        for folder in self.changed:
            for index, stamp in enumerate(marshal.loads(folder.listing)[1] if folder.refs else ()):
                if S_ISREG(stamp[0]) or S_ISLNK(stamp[0]):
                    yield stamp[1], folder.refs, index

    def save(self, objects: "Objects") -> str:
        """Stores what the survey found, and returns the root's digest."""
        saved = self._save_in_parallel(objects)
        for folder in self.changed:
            old = self.rows.get(folder.path)
            for name in set(old[3] if old else ()).difference(folder.subfolders):
                self._forget(join(folder.path, name))
            self.rows[folder.path] = self._save_folder(
                folder, objects, saved.pop(folder.path, None)
            )
        self.root = objects.put(self._root_listing())
        return self.root

    def _save_in_parallel(self, objects: "Objects") -> dict[str, _Saved]:
        jobs = [(_work_in(folder), folder) for folder in self.changed if not folder.gap]
        count = parallel.workers_for(sum(work for work, _ in jobs))
        if count == 1 or not objects.is_stored:
            return {}
        shares = parallel.divide(jobs, count)

        def save_share(number: int) -> dict[str, _Saved]:
            # The first share stands for all of them.
            on_read = (lambda size: None) if number else lambda size: self.on_read(size * count)
            return {each.path: self._save_files(each, objects, on_read) for each in shares[number]}

        parts = objects.write_in_parallel(save_share, count)
        return {path: each for part in parts for path, each in part.items()}

    def _root_listing(self) -> bytes:
        return trees.encode({top: self.rows[top][5] for top in self.tops})

    def is_unchanged(self) -> bool:
        """Tells whether the survey found the tree as it was saved last."""
        return not self.changed and trees.hasher(self._root_listing()).hexdigest() == self.root

    def _forget(self, path: str) -> None:
        if row := self.rows.pop(path, None):
            for name in row[3]:
                self._forget(join(path, name))

    def _save_folder(self, folder: Changed, objects: "Objects", saved: _Saved | None) -> Row:
        own = folder.stamp
        if folder.gap:
            return b"", b"", False, [], own[4], (own[0], 0, 0, 1, folder.gap)
        entries, refs, settled = saved or self._save_files(folder, objects, self.on_read)
        entries |= {name: self.rows[join(folder.path, name)][5] for name in folder.subfolders}
        entries = {name: each for name, each in entries.items() if each[4] != _GONE}
        size = sum([each[1] for each in entries.values() if each[2]])
        files = sum([each[2] for each in entries.values()])
        gaps = sum([each[3] for each in entries.values()])
        entry = (own[0], size, files, gaps, objects.put(trees.encode(entries)))
        return folder.listing, refs, settled, folder.subfolders, own[4], entry

    def _save_files(
        self, folder: Changed, objects: "Objects", on_read: Callable[[int], None]
    ) -> _Saved:
        path, refs = folder.path, folder.refs
        entries: dict[str, Fields] = {}
        descriptor, settled, problem = -1, True, ""
        try:
            for index, (name, stamp) in enumerate(zip(*marshal.loads(folder.listing), strict=True)):
                mode, size, ref = stamp[0], stamp[1], refs[index]
                if not (S_ISREG(mode) or S_ISLNK(mode)) or name == TEMPORARY_NAME:
                    continue
                if ref in ("", "?"):
                    if descriptor < 0 and not problem:
                        try:
                            descriptor = walk.open_folder(self.workspace, path)
                        except OSError as error:
                            problem = _reason(error)
                    if problem:
                        ref = problem
                    else:
                        on_read(size)
                        ref, size = self._read(descriptor, join(path, name), stamp, objects, ref)
                    holds = size == stamp[1] and walk.is_settled(stamp, self._started)
                    refs[index] = ref if holds and ref not in _PASSING else ""
                    settled = settled and bool(refs[index])
                if ref[0] != "!":
                    entries[name] = (mode, size, 1, 0, ref)
                else:
                    entries[name] = (mode, size if ref == trees.TOO_LARGE else 0, 0, 1, ref)
        finally:
            if descriptor >= 0:
                os.close(descriptor)
        return entries, marshal.dumps(refs), settled

    def _read(
        self, folder: int, path: str, stamp: Stamp, objects: "Objects", note: str
    ) -> tuple[str, int]:
        """Stores one file or link. With the note "?" there is room only if it is stored already."""
        name, size = path.rpartition("/")[2], stamp[1]
        try:
            text = os.fsencode(os.readlink(name, dir_fd=folder)) if S_ISLNK(stamp[0]) else b""
            descriptor = -1 if text else os.open(name, walk.FILE_FLAGS, dir_fd=folder)
        except OSError as error:
            return _reason(error), 0
        if text:
            return objects.put(text), len(text)
        try:
            status = os.fstat(descriptor)
            # The name may be another file's by now, and far larger than there is room for.
            if not S_ISREG(status.st_mode) or status.st_size > 2 * size + BLOCK:
                return trees.CHANGING, 0
            size = status.st_size
            if note:
                ref = digest_of(blocks(descriptor, size))
                return ref if objects.has(ref) else trees.TOO_LARGE, size
            return objects.put_file(descriptor, size, path)
        finally:
            os.close(descriptor)


def _work_in(folder: Changed) -> int:
    """Returns what storing a folder's files costs, counted in files looked at."""
    stamps = marshal.loads(folder.listing)[1]
    sizes = [stamp[1] for stamp, ref in zip(stamps, folder.refs, strict=True) if ref in ("", "?")]
    return len(sizes) * _LOOKS_PER_FILE + sum(sizes) // _BYTES_PER_LOOK


def _reason(error: OSError) -> str:
    """Says why a path can't be read. A lack of resources says nothing of it, and is raised."""
    if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
        raise error
    if error.errno == errno.ENOENT:
        return _GONE
    return trees.CHANGING if error.errno in _REPLACED else trees.UNREADABLE
