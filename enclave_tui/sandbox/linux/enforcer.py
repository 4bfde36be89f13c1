"""Brings a live sandbox's mounts in line with its Policy."""

import errno
import os
import stat
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import PathSet, is_device, is_within, lineage, with_ancestors
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import GRANT, Access
from enclave_tui.process.linux.processes import process_ids
from enclave_tui.sandbox.linux import layout
from enclave_tui.sandbox.linux.layout import Guard
from enclave_tui.sandbox.linux.mounts import Mounts, bind, bind_writable, make_read_only

# The path changed under us, which raises another event.
_CHANGED = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
# Another mount covers it, or it is closed to the sandbox too.
_OUT_OF_REACH = (*_CHANGED, errno.EINVAL, errno.EACCES)
# Fewer are quicker to make one by one.
_MANY_GUARDS = 200


def working_folders() -> set[str]:
    """Returns every process's folder. Call it before joining a user namespace hides them."""
    folders = set()
    for pid in process_ids():
        try:
            folders.add(os.readlink(f"/proc/{pid}/cwd"))
        except OSError:
            continue
    return folders


def socket_paths(table: bytes, folders: set[str]) -> set[str]:
    """Returns where the sockets of /proc/net/unix may be, trying relative names in `folders`."""
    names = {name for name in _names(table) if not name.startswith("@")}
    paths = {name for name in names if os.path.isabs(name)}
    paths |= {os.path.join(folder, name) for name in names - paths for folder in folders}
    return set(map(os.path.realpath, paths))


def refuse_desktop_sockets(table: bytes, listed: Iterable[str]) -> None:
    """Raises if X11 or D-Bus has an abstract socket, which can't be masked and is a way out."""
    from fnmatch import fnmatchcase

    for name in _names(table):
        path = name.removeprefix("@")
        desktop = name != path and ("/.X11-unix/" in path or "/dbus-" in path)
        if desktop and not any(fnmatchcase(f"{path}/", f"{each.rstrip('/')}/*") for each in listed):
            raise EnclaveError(
                f"The desktop listens on the abstract socket {name}, and with the network open "
                "this kernel can't keep a sandbox from it.\n"
                'Fix: use Linux 6.12 or later with Landlock on, or set network.mode = "none"; '
                f'to accept the risk, add "{path}" to network.unix_sockets'
            )


def _names(table: bytes) -> set[str]:
    rows = (line.split(None, 7) for line in table.split(b"\n")[1:])
    return {os.fsdecode(row[7]) for row in rows if len(row) == 8}


@contextmanager
def protecting(path: str, passing: Container[int | None] = _CHANGED) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in passing:
            raise OSError(error.errno, f"can't protect {path}: {error.strerror}") from None


def _mode(path: str) -> int:
    try:
        return os.lstat(path).st_mode
    except (OSError, ValueError):
        return 0


def _same_kind(copy: str, real: str) -> bool:
    """Tells whether a copy can be mounted on a path. A failed mount would leave it unguarded."""
    is_folder = os.path.isdir(copy) and not os.path.islink(copy)
    return os.path.lexists(copy) and is_folder == os.path.isdir(real)


class Enforcer:
    mounts: Mounts

    def __init__(self, policy: Policy) -> None:
        self.guards: dict[str, Guard] = {}
        self._granted: list[str] = []
        # Where each mount was at the last survey, and the guards that have moved since.
        self._places: dict[int, str] = {}
        self._moved: dict[str, Guard] = {}
        self._stand_ins = dict(policy.stand_ins)
        self._is_launch = True
        self.adopt(policy)

    def adopt(self, policy: Policy) -> None:
        self.policy = policy
        guards, self.openings = layout.guards_and_openings(policy)
        self.guards |= guards
        readable = (
            rule for rule in policy.reads if rule.source in (GRANT, "filesystem.allow_read")
        )
        named = {r.path for r in (*policy.writes, *readable) if r.allow and not r.pattern}
        # In a hidden folder, such a file stays mounted when the host replaces it.
        self.lone_files = {
            path
            for path in named
            if policy.access(os.path.dirname(path)) is Access.HIDDEN
            and policy.access(path) in (Access.READ, Access.WRITE)
            and os.path.isfile(path)
        }

    def grant(self, policy: Policy, path: str) -> None:
        """Adopts a policy that has made this path readable or writable."""
        lifted = self.guards.pop(path, None)
        self.adopt(policy)
        if policy.access(path) is not Access.WRITE:
            return
        self._granted.append(path)
        # What was shown inside it before has a read-only mount of its own.
        inside = (entry.place for entry in self.mounts.outermost_below(path))
        self._granted += (place for place in inside if policy.access(place) is Access.WRITE)
        is_copy = self._stand_ins.pop(path, None)
        if is_copy or (lifted and policy.could_create(path) and not os.path.isdir(path)):
            # Programs save by renaming, which fails on a mount point.
            self.mounts.uncover(path)

    def survey(self) -> list[str]:
        """Takes in what the host has done to the mounts, and returns where it has added some.

        A drive that it mounts arrives writable, even in a read-only place.
        """
        self.mounts.forget_changes()
        arrived, before, table = [], self._places, self.mounts.table()
        self._places = {entry.number: entry.place for entry in table}
        for number, place, is_writable, follows_host in table:
            old = before.get(number, "")
            if (
                old == place
                or not (old or follows_host)
                or is_within(place, self.policy.run_folder)
            ):
                continue
            if old in self.guards and os.path.basename(old) == os.path.basename(place):
                self._moved[place] = self.guards[old]
            if follows_host:
                arrived.append(place)
                if is_writable and self.policy.access(place) is Access.READ:
                    with protecting(place, _OUT_OF_REACH):
                        make_read_only(place)
        return arrived

    def on_renamed(self, old: str, new: str) -> None:
        """Notes the guards in a renamed folder, whose mounts may fall off before a survey."""
        for place in self._places.values():
            if place in self.guards and place.startswith(f"{old}/"):
                self._moved[new + place[len(old) :]] = self.guards[place]

    def follow_moves(self) -> bool:
        """Keeps guarding files whose folder the host has renamed. Returns whether there are any."""
        moved, self._moved = self._moved, {}
        for path, guard in moved.items():
            self.guards.setdefault(path, guard)
        return bool(moved)

    def restrict(self, postponed: Container[str] = ()) -> None:
        """Makes every guard that is missing."""
        points = self.mounts.points()
        pinned: set[str] = set()
        count = len(points)
        modes = {path: _mode(path) for path in self.guards if path not in postponed}
        direct = [path for path, mode in modes.items() if mode and not stat.S_ISLNK(mode)]
        in_bulk, self._is_launch = self._is_launch and len(direct) > _MANY_GUARDS, False
        folders = [folder for path in direct for folder in self._movable(path, points, pinned)]
        # Pins come first, since the kernel takes longer over one for each guard that stands.
        if in_bulk:
            self.mounts.pin_siblings(folders)
        for folder in folders:
            with protecting(folder):
                self.mounts.pin(folder)
        if in_bulk:
            for path in self.mounts.make_all_read_only(self._plain_among(direct, points)):
                points.add(path)
                del modes[path]
        for path, mode in modes.items():
            if mode:
                with protecting(path):
                    self._guard(path, self.guards[path], points, pinned)
        for path, copy in self._stand_ins.items():
            # One inside a read-only folder is no guard of its own.
            if path not in self.guards and path not in points and _same_kind(copy, path):
                with protecting(path):
                    bind_writable(copy, path)
        for path in self.policy.pinned:
            if path not in points and self.policy.could_create(path) and os.path.lexists(path):
                with protecting(path):
                    self._pin_ancestors(path, points, pinned)
                    self.mounts.pin(path)
        if len(points) > count:
            self.survey()

    def _plain_among(self, paths: list[str], points: PathSet) -> list[str]:
        """Returns the missing guards that only make a place read-only, and lie inside no other."""
        missing = {path for path in self.guards if path not in points}
        folders = with_ancestors(path.rpartition("/")[0] or "/" for path in paths)
        outer = PathSet(missing & folders)
        return [
            path
            for path in paths
            if path in missing and self.guards[path].access is Access.READ
            if path not in self._stand_ins and not is_device(path)
            if not (outer and outer.covers(path.rpartition("/")[0]))
        ]

    def _guard(self, path: str, guard: Guard, points: PathSet, pinned: set[str]) -> None:
        real = path if path in points else self.mounts.real_path(path)
        is_link = real != path and os.path.islink(path)
        if is_link and os.path.isdir(real) and self.policy.could_create(path):
            return  # The sandbox could use such a link to cover a folder that we watch.
        self._pin_ancestors(path, points, pinned)
        if real not in points and not is_device(real):
            if guard.access is Access.HIDDEN:
                bind(layout.mask_for(self.policy, real), real)
            elif (copy := self._stand_ins.get(real)) and _same_kind(copy, real):
                bind_writable(copy, real)
            else:
                bind(real, real, read_only=True)
            points.add(real)

    def _pin_ancestors(self, path: str, points: PathSet, pinned: set[str]) -> None:
        for folder in self._movable(path, points, pinned):
            self.mounts.pin(folder)

    def _movable(self, path: str, points: PathSet, seen: set[str]) -> Iterator[str]:
        """Yields the folders above a path that the sandbox could rename, unless they are `seen`."""
        for folder in lineage(path.rpartition("/")[0]):
            if folder in seen:
                return
            movable = self.policy.access(folder) in (Access.WRITE, Access.PRIVATE)
            if movable and folder not in points:
                yield folder
            seen.add(folder)

    def open_up(self) -> dict[str, str]:
        """Makes writable what should be and isn't. Call it once the guards below it stand.

        Returns why, for each place that stays read-only.
        """
        problems = {}
        for path in dict.fromkeys([*self.openings, *self._granted, *self.lone_files]):
            try:
                if path in self.lone_files:
                    read_only = self.policy.access(path) is not Access.WRITE
                    self.mounts.renew(path, read_only=read_only)
                    # What stands in for a missing one must not take the sandbox's writes.
                    if read_only or not os.path.ismount(path):
                        continue
                if os.statvfs(path).f_flag & os.ST_RDONLY:
                    self.mounts.make_writable(path)
            except OSError as error:
                problems[path] = str(error.strerror)
        return problems

    def mask_sockets(self, paths: Iterable[str], opening: str) -> None:
        """Covers the host's sockets. `opening` is a place that has only now become writable."""
        reachable = (*self.policy.sockets, self.policy.run_folder)
        for path in paths:
            access = self.policy.access(path)
            # Later on, a socket in a writable place may well be the sandbox's own.
            is_new = bool(opening) and is_within(path, opening)
            foreign = access is Access.READ or (is_new and access is Access.WRITE)
            if foreign and not any(is_within(path, allowed) for allowed in reachable):
                try:
                    if stat.S_ISSOCK(os.lstat(path).st_mode):
                        bind(layout.mask_for(self.policy, path), path)
                except (FileNotFoundError, NotADirectoryError, PermissionError):
                    continue
