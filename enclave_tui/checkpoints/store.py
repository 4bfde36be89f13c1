"""A workspace's store, and taking a checkpoint into it."""

import fcntl
import os
import time
from collections.abc import Callable
from contextlib import suppress

from enclave_tui.base import checked, locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.checkpoints.journal import ELSEWHERE, Checkpoint, Journal
from enclave_tui.checkpoints.objects import ROW_BYTES, Missing, Objects
from enclave_tui.checkpoints.scanner import Scanner
from enclave_tui.checkpoints.trees import TOO_LARGE, Trees
from enclave_tui.policy.git import GitPaths
from enclave_tui.policy.git_config import global_config
from enclave_tui.settings.settings import Settings

DAY = 24 * 3600
# A run's first checkpoint leaves the rest of the cap to the later ones.
FIRST_SHARE = 0.9
# What a file costs besides its contents, in the index and in its folder's listing.
OVERHEAD = ROW_BYTES + 100
# After this long, what `look_ahead` saw is too old to go by.
_LOOK_AHEAD_SECONDS = 0.5
_CACHE_FORMAT = 1


class Limits(NamedTuple):
    exclude: tuple[str, ...] = ()
    max_bytes: int = 5000 * 10**6
    keep_seconds: float = 14 * DAY


def limits_of(settings: Settings) -> Limits:
    size, days = settings["checkpoints.max_size_mb"], settings["checkpoints.keep_days"]
    return Limits(tuple(settings["checkpoints.exclude"]), int(size * 10**6), days * DAY)


def tops_of(workspace: str) -> list[str]:
    """Returns the folders to cover: the workspace, and its git folder if that lies outside."""
    if os.path.isdir(f"{workspace}/.git") and not os.path.islink(f"{workspace}/.git"):
        return [""]
    outside = GitPaths(workspace, global_config(), use_enclosing=True).outside
    return ["", os.path.relpath(outside, workspace)] if outside else [""]


class Lock:
    """Keeps other writers out. It nests, and a killed holder lets go."""

    def __init__(self, folder: str) -> None:
        self._folder, self._depth = folder, 0

    def __enter__(self) -> None:
        if not self._depth:
            for folder in (locations.state_folder(), os.path.dirname(self._folder), self._folder):
                os.makedirs(folder, 0o700, exist_ok=True)
            self._descriptor = os.open(f"{self._folder}/lock", os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            os.close(self._descriptor)


class Store:
    def __init__(self, workspace: str, limits: Limits) -> None:
        self.workspace, self.limits = workspace, limits
        self.folder = f"{locations.project_state(workspace)}/checkpoints"
        self.lock, self.journal = Lock(self.folder), Journal(self.folder)
        self.objects = Objects(self.folder)
        self.trees = Trees(self.objects.read)
        self.scanner = Scanner(workspace, limits.exclude)
        # Hears how many bytes are about to be read.
        self.on_surveyed: Callable[[int], None] = lambda size: None
        self.bytes_read = 0
        self._generation, self._is_cached, self._has_large = "", True, False
        self._looked_at = 0.0

    def look_ahead(self) -> None:
        """Surveys the tree, so that a checkpoint straight afterwards checks only its folders.

        That notices every name that has come or gone in between, which is all that a launch does.
        """
        # The checkpoint itself will meet any problem, and report it.
        with suppress(OSError, EnclaveError):
            self._open()
            if self.scanner.rows:
                self.scanner.survey(self.scanner.tops)
                self._looked_at = time.time()

    def take(
        self,
        kind: str,
        label: str,
        *,
        run: str = "",
        base: Checkpoint | None = None,
        dirty: set[str] | None = None,
        unless_as: Checkpoint | None = None,
    ) -> Checkpoint:
        """Takes a checkpoint, or returns `unless_as` if the tree is still the same as there.

        What `base` covers stays covered, and `base` stays in the store. `dirty` holds the only
        folders that can have changed since the last call, and those above them.
        """
        with self.lock:
            try:
                looked_at, self._looked_at = self._looked_at, 0.0
                if base is None and 0 <= time.time() - looked_at < _LOOK_AHEAD_SECONDS:
                    dirty = self.scanner.changed_since_survey()
                root = self._scan(kind, base, dirty if self._open(create=True) else None)
                if unless_as and root == unless_as.root:
                    return unless_as
                if unless_as and self._is_others_work(unless_as.root, root):
                    label = ELSEWHERE
                return self.journal.append(kind, run, root, label)
            except BaseException:
                # The scanner may now name contents that never reached the disk.
                self.objects.reset()
                self.scanner.rows, self.scanner.root, self._generation = {}, "", ""
                raise

    def _is_others_work(self, old: str, new: str) -> bool:
        from enclave_tui.checkpoints.other_worktrees import is_others_work

        try:
            return is_others_work(self.trees, self.workspace, old, new)
        except Missing:
            return False  # The older one has made room.

    def look(self, base: Checkpoint | None, *, within_cap: bool = False) -> str:
        """Scans without a checkpoint, for a store whose objects are a Preview.

        `within_cap` leaves out what an undo's checkpoint would have no room for.
        """
        self._open()
        self.scanner.survey(tops := self._cover(base))
        fresh = self._fresh_bytes()
        if within_cap:
            from enclave_tui.checkpoints.retention import leave_out_largest

            self.objects.refresh()
            if self.objects.size + fresh > self.limits.max_bytes:
                self.scanner.survey(tops, everything=True)
                leave_out_largest(self, "undo", base)
        return self.scanner.save(self.objects)

    def _open(self, *, create: bool = False) -> bool:
        """Readies the scanner. Returns whether what it remembered from its last scan holds."""
        generation, scanner = self.journal.generation(), self.scanner
        if create and not generation:
            locations.note_workspace(self.workspace)
            self.journal.rewrite([])
            generation = self.journal.generation()
        if generation == self._generation:
            return True
        self.objects.reset()
        remembered, known = bool(scanner.rows), self._generation
        if not remembered:
            known = self._load_cache()
        if known != generation and all(each.root != scanner.root for each in self.journal.all()):
            scanner.rows, scanner.root, remembered = {}, "", False
        self._generation = generation
        return remembered

    def _cover(self, base: Checkpoint | None) -> list[str]:
        """Makes the scanner cover what `base` does, and returns the folders to scan."""

        def is_covered(path: str) -> bool:
            if base is None:
                return False
            # The last scan usually has the answer, which saves reading the index of the store.
            if base.root == self.scanner.root:
                return path in self.scanner.rows and self.scanner.rows[path][5][4][0] != "!"
            entry = self.trees.find(base.root, path)
            return entry is not None and entry.is_tree

        self.scanner.must_cover = is_covered
        if base is None:
            return tops_of(self.workspace)
        if base.root == self.scanner.root:
            return list(self.scanner.tops)
        return list(self.trees.listing(base.root))

    def _scan(self, kind: str, base: Checkpoint | None, dirty: set[str] | None) -> str:
        scanner, cap, tops = self.scanner, self.limits.max_bytes, self._cover(base)
        scanner.survey(tops, dirty)
        self.bytes_read = 0
        retry_large = base is None and self._has_large
        if scanner.is_unchanged() and not retry_large:
            return scanner.root
        self.objects.refresh()
        fresh = self._fresh_bytes()
        allowance = cap * FIRST_SHARE if base is None else cap
        if retry_large or self.objects.size + fresh > allowance:
            from enclave_tui.checkpoints.retention import make_room

            scanner.survey(tops, everything=True)
            make_room(self, kind, base)
            self._generation, fresh = self.journal.generation(), self._fresh_bytes()
            self._has_large = any(refs[i] in (TOO_LARGE, "?") for _, refs, i in scanner.files())
        self.bytes_read, self._is_cached = fresh, False
        self.on_surveyed(fresh)
        root = scanner.save(self.objects)
        self.objects.commit()
        return root

    def _fresh_bytes(self) -> int:
        """Returns the most that the survey's files can add. Those that can never fit are marked."""
        total = 0
        for size, refs, index in self.scanner.files():
            if not refs[index] and size > self.limits.max_bytes:
                refs[index] = TOO_LARGE
            total += OVERHEAD if refs[index] else size + OVERHEAD
        return total

    def _cache_key(self) -> tuple[int, tuple[str, ...], int]:
        return _CACHE_FORMAT, self.limits.exclude, self.limits.max_bytes

    def _load_cache(self) -> str:
        scanner = self.scanner
        key, generation, *state = checked.load(f"{self.folder}/cache", (None, ""))
        if key != self._cache_key():
            return ""  # Every file is read again.
        scanner.root, scanner.tops, scanner.rows, self._has_large = state
        return str(generation)

    def save_cache(self) -> None:
        """Saves the stamps, so that the next process reads only what has changed."""
        scanner = self.scanner
        if not self._is_cached and scanner.rows:
            state = (scanner.root, scanner.tops, scanner.rows, self._has_large)
            cache = (self._cache_key(), self._generation, *state)
            checked.save_cache(f"{self.folder}/cache", cache)
            self._is_cached = True

    def expire(self, newest: Checkpoint) -> None:
        """Removes what is too old or too many. The slack keeps it from working at every launch."""
        from_time = time.time() - self.limits.keep_seconds * 1.02
        if any(
            oldest.time < from_time
            or (int(newest.id) % 500 == 0 and int(newest.id) - int(oldest.id) > 500)
            for oldest in self.journal.oldest()
        ):
            from enclave_tui.checkpoints.retention import expire

            expire(self)
