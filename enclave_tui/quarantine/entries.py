"""Reads, replaces and removes files by their real paths, and never goes through a link."""

import fcntl
import os
import stat
import sys
from _blake2 import blake2b

from enclave_tui.base.fast_imports import NamedTuple, signal

MAX_BYTES = 16 << 20
# No program loads a file whose name ends like this.
DISARMED = ".enclave-quarantined"
LINK = 0o120777
_SET_SIGNAL, _SET_LEASE = 10, 1024
_FOLDER = os.O_DIRECTORY | os.O_NOFOLLOW | getattr(os, "O_PATH", os.O_RDONLY)


class Content(NamedTuple):
    # A file's bytes, or a link's text.
    data: bytes
    # A file's permissions, or LINK.
    mode: int = 0o644

    @property
    def is_link(self) -> bool:
        return self.mode == LINK

    def key(self, name: str) -> str:
        """Returns a digest that stands for this content under this name."""
        label = os.fsencode(f"{name}\0{self.is_link}\0")
        return blake2b(label + self.data, digest_size=20).hexdigest()


class Entry:
    """A name in a folder, which stays open so that no swapped link can redirect a later step."""

    def __init__(self, path: str, *, create_folders: bool = False) -> None:
        *folders, self._name = path.split("/")[1:]
        self._folder = os.open("/", _FOLDER)
        try:
            for name in folders:
                if create_folders and not os.access(name, os.F_OK, dir_fd=self._folder):
                    os.mkdir(name, dir_fd=self._folder)
                above, self._folder = self._folder, os.open(name, _FOLDER, dir_fd=self._folder)
                os.close(above)
        except OSError:
            os.close(self._folder)
            raise

    def __enter__(self) -> "Entry":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._folder)

    def read(self) -> Content | None:
        """Returns at most one byte over the limit, or None unless it is a file or a link."""
        try:
            mode = os.lstat(self._name, dir_fd=self._folder).st_mode
            if stat.S_ISLNK(mode):
                return Content(os.fsencode(os.readlink(self._name, dir_fd=self._folder)), LINK)
            if not stat.S_ISREG(mode):
                return None
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
            with open(os.open(self._name, flags, dir_fd=self._folder), "rb") as file:
                size = min(os.fstat(file.fileno()).st_size, MAX_BYTES)
                return Content(file.read(size + 1) or b"", mode & 0o777)
        except FileNotFoundError:
            return None

    def write(self, content: Content) -> None:
        self._make_folder_writable()
        temporary = f".{os.urandom(4).hex()}{DISARMED}"
        try:
            if content.is_link:
                os.symlink(content.data, temporary, dir_fd=self._folder)
            else:
                flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
                with open(os.open(temporary, flags, 0o600, dir_fd=self._folder), "wb") as file:
                    file.write(content.data)
                    file.flush()
                    os.fchmod(file.fileno(), content.mode)
                    os.fsync(file.fileno())
            os.rename(temporary, self._name, src_dir_fd=self._folder, dst_dir_fd=self._folder)
        except OSError:
            if os.access(temporary, os.F_OK, dir_fd=self._folder):
                os.unlink(temporary, dir_fd=self._folder)
            raise

    def rewrite_config(self, seen: Content, new: Content) -> None:
        """Changes a git config under git's own lock. Raises BlockingIOError while it is in use."""
        lock = f"{self._name}.lock"
        try:
            os.close(os.open(lock, os.O_CREAT | os.O_EXCL, 0o400, dir_fd=self._folder))
        except FileExistsError:
            raise BlockingIOError(0, f"{lock} is in the way") from None
        try:
            if self.read() != seen:
                raise BlockingIOError(0, "git is changing it")
            if sys.platform == "linux":
                self._overwrite(seen.data, new.data)
            else:
                self.write(new)
        finally:
            os.unlink(lock, dir_fd=self._folder)

    def _overwrite(self, old: bytes, new: bytes) -> None:
        """Writes in place, since a new file would lack each sandbox's mount for a moment.

        A lease keeps readers waiting meanwhile. Without one, this only appends.
        """
        descriptor = os.open(
            self._name, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self._folder
        )
        try:
            try:
                # The usual signal for a waiting reader would kill us.
                fcntl.fcntl(descriptor, _SET_SIGNAL, signal.SIGURG)
                fcntl.fcntl(descriptor, _SET_LEASE, fcntl.F_WRLCK)
            except BlockingIOError:
                raise
            except OSError:
                if not new.startswith(old):
                    raise OSError(
                        0, "its file system can't change it safely during a run"
                    ) from None
            # Blank lines take the room first, so that a full disk can't leave half a config.
            for data, offset in (
                (b"\n" * (len(new) - len(old)), len(old)),
                (new.ljust(len(old), b"\n"), 0),
            ):
                if os.pwrite(descriptor, data, offset) != len(data):
                    raise OSError(0, "the disk is full")
            os.ftruncate(descriptor, len(new))
        finally:
            os.close(descriptor)

    def remove(self) -> None:
        self._make_folder_writable()
        os.unlink(self._name, dir_fd=self._folder)

    def disarm(self) -> str:
        """Renames it where it is, which needs no room on the disk. Returns the new name."""
        self._make_folder_writable()
        name = f"{self._name[:50]}.{os.urandom(3).hex()}{DISARMED}"
        os.rename(self._name, name, src_dir_fd=self._folder, dst_dir_fd=self._folder)
        return name

    def _make_folder_writable(self) -> None:
        mode = os.fstat(self._folder).st_mode
        if not mode & stat.S_IWUSR:
            os.chmod(".", stat.S_IMODE(mode) | stat.S_IWUSR, dir_fd=self._folder)
