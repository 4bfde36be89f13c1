"""Brings a live sandbox's mounts in line with its Policy."""

import errno
import os
import stat
from collections.abc import Container, Iterable

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_device, is_within, lineage
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access
from enclave_tui.process.linux.processes import process_ids
from enclave_tui.sandbox.linux import layout
from enclave_tui.sandbox.linux.layout import Guard
from enclave_tui.sandbox.linux.mounts import Mounts, bind

# The path changed under us, which raises another event.
_CHANGED = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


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


class Enforcer:
    mounts: Mounts

    def __init__(self, policy: Policy) -> None:
        self.guards: dict[str, Guard] = {}
        self._granted: list[str] = []
        self.adopt(policy)

    def adopt(self, policy: Policy) -> None:
        self.policy = policy
        guards, self.openings = layout.guards_and_openings(policy)
        self.guards |= guards
        writable = (rule.path for rule in policy.writes if rule.allow and not rule.pattern)
        # In a hidden folder, such a file stays mounted when the host replaces it.
        self.lone_files = {
            path
            for path in writable
            if policy.access(os.path.dirname(path)) is Access.HIDDEN
            and policy.access(path) is Access.WRITE
            and os.path.isfile(path)
        }

    def grant(self, policy: Policy, path: str) -> None:
        """Adopts a policy that has made this path writable."""
        lifted = self.guards.pop(path, None)
        self.adopt(policy)
        self._granted.append(path)
        if lifted and policy.could_create(path) and not os.path.isdir(path):
            # Programs save by renaming, which fails on a mount point.
            self.mounts.uncover(path)

    def restrict(self, postponed: Container[str] = ()) -> None:
        points = self.mounts.points()
        for path, guard in self.guards.items():
            if path not in postponed and os.path.lexists(path):
                try:
                    self._guard(path, guard, points)
                except OSError as error:
                    if error.errno not in _CHANGED:
                        problem = f"can't protect {path}: {error.strerror}"
                        raise OSError(error.errno, problem) from None
        for path in self.policy.pinned:
            if path not in points and self.policy.could_create(path) and os.path.lexists(path):
                self._pin_ancestors(path, points)
                self.mounts.pin(path)

    def _guard(self, path: str, guard: Guard, points: set[str]) -> None:
        real = path if path in points else os.path.realpath(path)
        if os.path.islink(path) and os.path.isdir(real) and self.policy.could_create(path):
            return  # The sandbox could use such a link to cover a folder that we watch.
        self._pin_ancestors(path, points)
        if real not in points and not is_device(real):
            if guard.access is Access.HIDDEN:
                bind(layout.mask_for(self.policy, real), real)
            else:
                bind(real, real, read_only=True)
            points.add(real)

    def _pin_ancestors(self, path: str, points: set[str]) -> None:
        for folder in list(lineage(path))[1:]:
            movable = self.policy.access(folder) in (Access.WRITE, Access.PRIVATE)
            if movable and folder not in points:
                self.mounts.pin(folder)
                points.add(folder)

    def open_up(self) -> dict[str, str]:
        """Makes writable what should be and isn't. Call it once the guards below it stand.

        Returns why, for each place that stays read-only.
        """
        problems = {}
        for path in dict.fromkeys([*self.openings, *self._granted, *self.lone_files]):
            try:
                if path in self.lone_files:
                    self.mounts.renew(path)
                    if not os.path.ismount(path):
                        continue  # What stands in for it must not take the sandbox's writes.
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
