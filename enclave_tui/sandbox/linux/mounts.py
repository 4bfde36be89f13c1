"""Changes a live sandbox's mounts, from a process that has joined its mount namespace.

A guard starts from what the sandbox itself sees. So a link that is swapped in at the wrong moment
can misdirect a restriction, but can never expose anything. What opens a place follows no link.
"""

import fcntl
import os
import select
import stat
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.parallel import in_slices
from enclave_tui.base.paths import PathSet, is_within, lineage, same_path
from enclave_tui.process.linux.libc import call

CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_NS_GET_USERNS = 0xB701
_HERE, _NO_FOLLOW, _EMPTY_PATH, RECURSIVE = -100, 0x100, 0x1000, 0x8000
_OPEN_TREE_CLONE, _MOVE_FROM_DESCRIPTOR, _MOVE_TO_DESCRIPTOR = 1, 0x4, 0x40
READ_ONLY, REMOUNT_READ_ONLY = 1, 0x1021
_NO_SETUID_OR_DEVICES = 0x6
_DETACH_WITHOUT_FOLLOWING = 0xA
PRIVATE, _SHARED = 1 << 18, 1 << 20
# Each takes a descriptor, and the usual limit is 1,024.
_TREES_AT_ONCE = 200
_MANY_SIBLINGS = 10
# A mount costs as much as looking at this many files.
_LOOKS_PER_MOUNT = 10


class Entry(NamedTuple):
    number: int
    place: str
    is_writable: bool
    # Whether what the host mounts there appears here too.
    follows_host: bool


class Mounts:
    def __init__(self, init_pid: int, run_folder: str) -> None:
        self._run_folder = run_folder
        # The sandbox's /proc doesn't list us.
        self._host_proc = os.open("/proc", os.O_PATH)
        self._sandbox = join_owner(f"/proc/{init_pid}/ns/mnt")
        # There is no way back to the host's own mounts, so we keep a copy.
        call("unshare", CLONE_NEWNS)
        self._host = os.open("self/ns/mnt", os.O_RDONLY, dir_fd=self._host_proc)
        call("setns", self._sandbox, CLONE_NEWNS)

        # `select` reports an exception on this whenever a mount comes or goes.
        self.changes = os.open("self/mountinfo", os.O_RDONLY, dir_fd=self._host_proc)

        # A place for pins that we can reach by descriptor and the sandbox can't reach at all.
        stash = f"{run_folder}/pins"
        call("mount", "pins", stash, "tmpfs", 0, None)
        self._stash = os.open(stash, os.O_PATH)
        bind(f"{run_folder}/mask.d", stash)
        self._pinned: set[tuple[int, int]] = set()
        self._slots = count()
        # The numbers of mounts that a revealed folder lies over, so that they guard nothing.
        self.covered: set[int] = set()

    def read_proc(self, name: str) -> bytes:
        with open(os.open(name, os.O_RDONLY, dir_fd=self._host_proc), "rb") as file:
            return file.read()

    def forget_changes(self) -> None:
        """Stops `changes` from reporting those so far. Call it before reading the table."""
        select.select([], [], [self.changes], 0)

    def table(self) -> list[Entry]:
        rows = (line.split(b" ", 6) for line in self.read_proc("self/mountinfo").split(b"\n")[:-1])
        return [
            Entry(int(row[0]), _unescaped(row[4]), row[5].startswith(b"rw"), b"master:" in row[6])
            for row in rows
            if int(row[0]) not in self.covered
        ]

    def outermost_below(self, path: str) -> list[Entry]:
        """Lists the mounts inside a folder that lie in no other mount inside it."""
        below = [e for e in self.table() if e.place != path and is_within(e.place, path)]
        places = PathSet(entry.place for entry in below)
        return [
            entry
            for entry in below
            if not any(folder in places for folder in lineage(os.path.dirname(entry.place)))
            if os.path.lexists(entry.place)
        ]

    def clone_exactly(self, path: str) -> int:
        return clone_exactly(path, self._host_proc)

    def points(self) -> PathSet:
        return PathSet(entry.place for entry in self.table())

    def real_path(self, path: str) -> str:
        """Resolves a path in a few system calls, however long it is."""
        try:
            with _closing(os.open(path, os.O_PATH)) as place:
                if os.readlink(f"self/fd/{place}", dir_fd=self._host_proc) == path:
                    return path
        except OSError:
            pass  # It is a link that leads nowhere.
        return os.path.realpath(path)

    def show(self, places: Mapping[str, bool]) -> None:
        """Mounts places of the host before the command starts. Each says if it is writable."""
        for batch in _batches(list(places)):
            with self.on_the_host():
                trees = {path: clone_exactly(path, self._host_proc) for path in batch}
            _make_mount_points(trees)
            for path, tree in trees.items():
                attributes = _NO_SETUID_OR_DEVICES | (0 if places[path] else READ_ONLY)
                set_attributes(tree, RECURSIVE, add=attributes, propagation=PRIVATE)
                attach(tree, path)
                os.close(tree)

    def make_all_read_only(self, paths: Sequence[str]) -> list[str]:
        """Guards places that no other guard covers, and returns those that it could.

        To clone a place, the kernel goes through every mount on the one that holds it. So they are
        cloned in a copy of the namespace, which has none of them.
        """
        call("unshare", CLONE_NEWNS)
        with _closing(os.open("self/ns/mnt", os.O_RDONLY, dir_fd=self._host_proc)) as copy:
            call("setns", self._sandbox, CLONE_NEWNS)
            parts = in_slices(
                lambda share: [*self._from_copy(copy, share)], paths, _LOOKS_PER_MOUNT
            )
        return [path for part in parts for path in part]

    def _from_copy(self, copy: int, paths: Sequence[str]) -> Iterator[str]:
        for batch in _batches(paths):
            trees = {}
            with self._visiting(copy):
                for path in batch:
                    with suppress(OSError):
                        trees[path] = clone_exactly(path, self._host_proc)
            for path, tree in trees.items():
                with suppress(OSError), _closing(tree):
                    if not stat.S_ISLNK(os.fstat(tree).st_mode):
                        set_attributes(tree, RECURSIVE, add=READ_ONLY, propagation=PRIVATE)
                        attach(tree, path)
                        yield path

    def share_all(self) -> None:
        """Gives every later guard to a mount and to its copies alike.

        A process may be in a folder that a new mount covers.
        """
        with _closing(os.open("/", os.O_PATH)) as root:
            set_attributes(root, RECURSIVE, propagation=_SHARED)

    def make_writable(self, path: str) -> None:
        """Makes a place writable. Whatever is mounted below it stays as it is."""
        self.share_all()
        with _open_exactly(path, self._host_proc) as place, _closing(_clone_place(place)) as tree:
            set_attributes(tree, 0, clear=READ_ONLY)
            call("move_mount", tree, "", place, "", _MOVE_FROM_DESCRIPTOR | _MOVE_TO_DESCRIPTOR)

    @contextmanager
    def _visiting(self, namespace: int) -> Iterator[None]:
        call("setns", namespace, CLONE_NEWNS)
        try:
            yield
        finally:
            call("setns", self._sandbox, CLONE_NEWNS)

    def on_the_host(self) -> AbstractContextManager[None]:
        return self._visiting(self._host)

    @contextmanager
    def in_a_copy_of_the_host(self) -> Iterator[None]:
        """Enters a namespace that has the host's mounts, and vanishes afterwards."""
        with self.on_the_host():
            call("unshare", CLONE_NEWNS)
            yield

    def renew(self, path: str, *, read_only: bool) -> None:
        """Swaps a mounted file for the one that now has its name on the host, if any does."""
        with self.on_the_host():
            try:
                tree = clone_exactly(path, self._host_proc)
            except OSError:
                tree = None
        try:
            if tree is None or not stat.S_ISREG(os.fstat(tree).st_mode):
                self.uncover(path)
            elif not os.path.samestat(os.fstat(tree), os.lstat(path)):
                attributes = _NO_SETUID_OR_DEVICES | (READ_ONLY if read_only else 0)
                set_attributes(tree, 0, add=attributes, propagation=PRIVATE)
                self.uncover(path)
                attach(tree, path)
        finally:
            if tree is not None:
                os.close(tree)

    def uncover(self, path: str) -> None:
        while path in self.points():
            call("umount2", path, _DETACH_WITHOUT_FOLLOWING)

    def pin(self, path: str) -> None:
        """Stops a folder or a link from being renamed or removed.

        The kernel refuses that for anything that is a mount point anywhere in the namespace.
        Mounting over a hidden copy, not in place, lets files still move in and out of it.
        """
        status = os.lstat(path)
        if not stat.S_ISDIR(status.st_mode):
            bind(path, path)
        elif (status.st_dev, status.st_ino) not in self._pinned:
            self._pin_with(path, [])
            self._pinned.add((status.st_dev, status.st_ino))

    def pin_siblings(self, folders: Iterable[str]) -> None:
        """Pins the folders that have many siblings among them, with one mount each and not two."""
        families: dict[str, list[str]] = {}
        for above, _, name in (folder.rpartition("/") for folder in folders):
            families.setdefault(above, []).append(name)
        for above, names in families.items():
            if len(names) >= _MANY_SIBLINGS:
                with suppress(FileNotFoundError, NotADirectoryError):
                    self._pin_with(above or "/", names)

    def _pin_with(self, folder: str, names: list[str]) -> None:
        """Pins a folder, and those of the names in it that are folders."""
        slot, mask = str(next(self._slots)), f"{self._run_folder}/mask.d"
        os.mkdir(slot, dir_fd=self._stash)
        bind(folder, slot, start=self._stash)
        for place in (f"{slot}/{name}" for name in names):
            with suppress(OSError):
                status = os.lstat(place, dir_fd=self._stash)
                bind(mask, place, start=self._stash)
                self._pinned.add((status.st_dev, status.st_ino))
        bind(mask, slot, start=self._stash)


def _batches(paths: Sequence[str]) -> Iterator[Sequence[str]]:
    return (paths[at : at + _TREES_AT_ONCE] for at in range(0, len(paths), _TREES_AT_ONCE))


def _unescaped(place: bytes) -> str:
    """Decodes a mount's path, in which the kernel writes spaces and the like as octal escapes."""
    return os.fsdecode(
        place.decode("unicode_escape").encode("latin-1") if b"\\" in place else place
    )


def _make_mount_points(trees: Mapping[str, int]) -> None:
    """Creates those that are missing, in the read-only stand-ins for hidden folders."""
    missing: dict[str, list[str]] = {}
    for path in trees:
        if (above := next(filter(os.path.lexists, lineage(path)))) != path:
            missing.setdefault(above, []).append(path)
    for above, paths in missing.items():
        with _closing(clone(above)) as writable:
            set_attributes(writable, 0, clear=READ_ONLY)
            os.fchdir(writable)
            for path in paths:
                name = f"./{path[len(above) :]}"
                if stat.S_ISDIR(os.fstat(trees[path]).st_mode):
                    os.makedirs(name, exist_ok=True)
                else:
                    os.makedirs(os.path.dirname(name), exist_ok=True)
                    os.close(os.open(name, os.O_CREAT, 0))
            os.chdir("/")


def make_read_only(path: str) -> None:
    with _closing(os.open(path, os.O_PATH | os.O_NOFOLLOW)) as place:
        set_attributes(place, 0, add=READ_ONLY)


def join_owner(namespace_path: str) -> int:
    """Enters the user namespace that owns another, and returns that other's descriptor."""
    namespace = os.open(namespace_path, os.O_RDONLY)
    call("setns", fcntl.ioctl(namespace, _NS_GET_USERNS), _CLONE_NEWUSER)
    return namespace


@contextmanager
def _closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _open_exactly(path: str, host_proc: int) -> Iterator[int]:
    with _closing(os.open(path, os.O_PATH | os.O_NOFOLLOW)) as place:
        if not same_path(os.readlink(f"self/fd/{place}", dir_fd=host_proc), path):
            raise OSError(0, "a folder on the way has been replaced by a link")
        yield place


def _clone_place(place: int) -> int:
    return call("open_tree", place, "", _OPEN_TREE_CLONE | RECURSIVE | _EMPTY_PATH)


def clone_exactly(path: str, host_proc: int) -> int:
    with _open_exactly(path, host_proc) as place:
        return _clone_place(place)


def clone(path: str) -> int:
    return call("open_tree", _HERE, path, _OPEN_TREE_CLONE | RECURSIVE | _NO_FOLLOW)


def attach(tree: int, target: str, start: int = _HERE) -> None:
    call("move_mount", tree, "", start, target, _MOVE_FROM_DESCRIPTOR)


def bind(source: str, target: str, *, start: int = _HERE, read_only: bool = False) -> None:
    with _closing(clone(source)) as tree:
        set_attributes(tree, RECURSIVE, add=READ_ONLY if read_only else 0, propagation=PRIVATE)
        attach(tree, target, start)


def bind_writable(source: str, target: str) -> None:
    """Mounts something that the sandbox sees read-only, so that it can write it at the target."""
    with _closing(clone(source)) as tree:
        set_attributes(tree, 0, clear=READ_ONLY, propagation=PRIVATE)
        attach(tree, target)


def set_attributes(
    tree: int, flags: int, *, add: int = 0, clear: int = 0, propagation: int = 0
) -> None:
    attributes = struct.pack("QQQQ", add, clear, propagation, 0)
    call("mount_setattr", tree, "", _EMPTY_PATH | flags, attributes, len(attributes))
