"""Carries an undo's steps out. Each is one rename, removal or mode, and follows no link."""

import errno
import os
from stat import S_IFMT, S_IMODE, S_ISDIR, S_ISLNK, S_ISREG

from enclave_tui.base import walk
from enclave_tui.base.errors import EnclaveError, reason_of
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.text import visible
from enclave_tui.checkpoints.compare import Difference
from enclave_tui.checkpoints.git_commits import is_file
from enclave_tui.checkpoints.large_files import blocks, digest_of, write_blocks
from enclave_tui.checkpoints.objects import Missing, Objects
from enclave_tui.checkpoints.scanner import TEMPORARY_NAME
from enclave_tui.checkpoints.trees import Entry, hasher
from enclave_tui.checkpoints.undo.plan import Left
from enclave_tui.checkpoints.undo.screening import Screening
from enclave_tui.quarantine.git_edits import Edits, edited
from enclave_tui.quarantine.stand_ins import MAX_CONFIG_BYTES

_CHANGED = "it changed again meanwhile"


class Outcome(NamedTuple):
    # The ID of the checkpoint that undoes this undo.
    before: str
    done: list[Difference]
    # What could not be put back.
    failed: list[Left]
    # What the host would run, which now waits in the quarantine.
    held: list[Left]


class _Skipped(Exception):
    """One path is left as it is, for this reason."""


class Restorer:
    def __init__(self, workspace: str, objects: Objects, outcome: Outcome) -> None:
        self._workspace, self._objects, self._outcome = workspace, objects, outcome
        # The modes that folders get at the end, since a read-only one can't be filled.
        self._modes: dict[str, int] = {}
        self._skipped: set[str] = set()

    def unlock(self, step: Difference) -> None:
        """Gives an unreadable path its mode back, so that a checkpoint can see what it holds."""
        folder, _, name = step.path.rpartition("/")
        try:
            descriptor = walk.open_folder(self._workspace, folder)
            try:
                if step.old and S_IFMT(walk.stamp_in(descriptor, name)[0]) == S_IFMT(step.old.mode):
                    os.chmod(name, S_IMODE(step.old.mode), dir_fd=descriptor, follow_symlinks=False)
                    self._outcome.done.append(step)
            finally:
                os.close(descriptor)
        except (OSError, NotImplementedError, ValueError):
            pass  # It stays unreadable, and is reported as that.

    def apply(
        self, steps: list[Difference], screening: Screening, kept_edits: dict[str, Edits]
    ) -> None:
        """Removes, then writes. Git's objects come first and go last, so no ref lacks its own."""
        self._screening, self._kept_edits = screening, kept_edits
        removals = [step for step in reversed(steps) if step.new and _is_in_the_way(step)]
        late = [step for step in removals if step.is_git_object and not step.old]
        kept_for_now = {step.path for step in late}
        # What holds the objects can only go after them.
        for step in late:
            folder = step.path
            while (folder := folder.rpartition("/")[0]) and folder not in kept_for_now:
                kept_for_now.add(folder)
        if any(step.old for step in removals if step.path in kept_for_now):
            kept_for_now.clear()
        writes = [step for step in steps if step.old]
        writes.sort(key=lambda step: not (step.is_git_object or (step.old and step.old.is_tree)))
        try:
            for step in removals:
                if step.path not in kept_for_now:
                    self._do(step, remove=True)
            for step in writes:
                self._do(step, remove=False)
            broken = {each.git for each in self._outcome.failed}
            for step in removals:
                if step.path in kept_for_now and not (step.is_git_object and step.git in broken):
                    self._do(step, remove=True)
        finally:
            self._set_modes()

    def _do(self, step: Difference, *, remove: bool) -> None:
        if step.path in self._skipped:
            return
        folder, _, name = step.path.rpartition("/")
        try:
            descriptor = self._open(folder)
            try:
                if remove:
                    self._remove(descriptor, name, step)
                elif step.old:
                    self._write(descriptor, name, step, step.old)
            finally:
                os.close(descriptor)
        except (_Skipped, OSError, EnclaveError) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise EnclaveError(
                    f"The disk is full, so {visible(step.path)} is not back yet. Nothing is lost: "
                    "make room, and undo again to finish."
                ) from None
            self._outcome.failed.append(Left(step.path, reason_of(error), step.git))
            self._skipped.add(step.path)
            return
        if not (remove and step.old) and step.path not in self._skipped:
            self._outcome.done.append(step)

    def _open(self, folder: str) -> int:
        descriptor = walk.open_folder(self._workspace, folder)
        status = os.fstat(descriptor)
        if not status.st_mode & 0o200 and status.st_uid == os.geteuid():
            self._modes.setdefault(folder, S_IMODE(status.st_mode))
            os.fchmod(descriptor, S_IMODE(status.st_mode) | 0o700)
        return descriptor

    def _set_modes(self) -> None:
        for path, mode in sorted(self._modes.items(), reverse=True):
            try:
                descriptor = walk.open_folder(self._workspace, path)
                try:
                    os.fchmod(descriptor, mode)
                finally:
                    os.close(descriptor)
            except OSError as error:
                self._outcome.failed.append(Left(path, error.strerror or ""))

    def _remove(self, folder: int, name: str, step: Difference) -> None:
        if not (step.new and S_ISDIR(step.new.mode)):
            _expect(folder, name, step.new)
            _unlink(folder, name)
            return
        inner = self._open(step.path)
        try:
            for each in os.listdir(inner):
                if each == TEMPORARY_NAME or _is_special(walk.stamp_in(inner, each)[0]):
                    _unlink(inner, each)
        finally:
            os.close(inner)
        os.rmdir(name, dir_fd=folder)
        self._modes.pop(step.path, None)

    def _write(self, folder: int, name: str, step: Difference, old: Entry) -> None:
        if old.is_tree:
            mode = walk.stamp_in(folder, name or ".")[0]
            if _is_special(mode):
                _unlink(folder, name)
            if not S_ISDIR(mode):
                os.mkdir(name, S_IMODE(old.mode) | 0o700, dir_fd=folder)
            self._modes[step.path] = S_IMODE(old.mode)
            return
        now = None if _is_in_the_way(step) else step.new
        reason, instead = self._screening.screen(self._objects, step.path, old, now)
        if reason:
            self._outcome.held.append(Left(step.path, reason, step.git))
            self._skipped.add(step.path)
            if instead is None:
                return
        if (edits := self._kept_edits.get(step.path)) and is_file(old, MAX_CONFIG_BYTES):
            text = self._objects.read(old.ref) if instead is None else instead
            instead = os.fsencode(edited(os.fsdecode(text), edits))
        _unlink(folder, TEMPORARY_NAME)
        try:
            self._write_temporary(folder, old, instead)
            _expect(folder, name, now)
            # A new file, because the one in its place may be a hard link to another.
            os.rename(TEMPORARY_NAME, name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            _unlink(folder, TEMPORARY_NAME)
            raise

    def _write_temporary(self, folder: int, entry: Entry, instead: bytes | None) -> None:
        if S_ISLNK(entry.mode):
            os.symlink(self._objects.read(entry.ref), TEMPORARY_NAME, dir_fd=folder)
            return
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        descriptor = os.open(TEMPORARY_NAME, flags, 0o600, dir_fd=folder)
        try:
            if instead is not None:
                write_blocks(descriptor, [instead])
            elif write_blocks(descriptor, self._objects.parts(entry.ref)) != entry.ref:
                raise Missing(self._objects.folder)
            # Owners are not kept, so a set-ID bit could hand out somebody else's rights.
            os.fchmod(descriptor, S_IMODE(entry.mode) & ~0o6000)
        finally:
            os.close(descriptor)


def _is_in_the_way(step: Difference) -> bool:
    old, new = step.old, step.new
    return bool(new and (not old or S_ISDIR(old.mode) != S_ISDIR(new.mode)))


def _is_special(mode: int) -> bool:
    """Tells whether it is a FIFO, socket or device, which holds no data."""
    return bool(mode) and not (S_ISDIR(mode) or S_ISREG(mode) or S_ISLNK(mode))


def _unlink(folder: int, name: str) -> None:
    try:
        os.unlink(name, dir_fd=folder)
    except FileNotFoundError:
        pass


def _expect(folder: int, name: str, entry: Entry | None) -> None:
    """Makes sure that what we are about to replace is what the undo's own checkpoint holds."""
    mode, size, *_ = walk.stamp_in(folder, name)
    if not mode or _is_special(mode):
        return
    if not entry or S_IFMT(mode) != S_IFMT(entry.mode):
        raise _Skipped(_CHANGED)
    if entry.is_gap:
        return  # The user has named it.
    if S_ISLNK(mode):
        ref = hasher(os.fsencode(os.readlink(name, dir_fd=folder))).hexdigest()
    else:
        descriptor = os.open(name, walk.FILE_FLAGS, dir_fd=folder)
        try:
            ref = digest_of(blocks(descriptor, size))
        finally:
            os.close(descriptor)
    if ref != entry.ref:
        raise _Skipped(_CHANGED)
