"""Works out what a held execve would run, as the caller sees the files."""

import errno
import os
import re
import stat
from typing import NamedTuple

from enclave_tui.base.paths import MAX_LINKS, MAX_PATH
from enclave_tui.services.commands.exec_listener import CURRENT_FOLDER, Call
from enclave_tui.services.commands.exec_process import Memory

_OWN = ("/proc/self", "/proc/thread-self")
# These lead straight to a file, which may have no name.
_MAGIC_LINK = re.compile(r"/proc/[^/]+/(?:task/\d+/)?(?:exe|fd/\d+)")


class Unreadable(Exception):
    """The caller's memory can't be read, as happens with a program that protects its keys."""


class Target(NamedTuple):
    # As the caller gave it, and as the new program will find it.
    written: str
    # The absolute path, and the same with links followed.
    path: str
    real: str
    argv: list[str]
    folder: str


def target_of(call: Call) -> Target:
    """Finds what a call would run. Raises Unreadable, or the OSError that the kernel would."""
    own, memory = f"/proc/{call.thread}", Memory(call.thread)
    try:
        written = memory.string(call.path)
        root = os.readlink(f"{own}/root").rstrip("/")
        folder = os.readlink(f"{own}/cwd").removeprefix(root) or "/"
    except PermissionError:
        raise Unreadable from None
    if len(written) >= MAX_PATH:
        raise OSError(errno.ENAMETOOLONG, "")
    if call.start != CURRENT_FOLDER and not written.startswith("/"):
        written = f"/dev/fd/{call.start}/{written}".rstrip("/")
    path = os.path.join(folder, written)
    real, reachable = _follow(own, re.sub("^/dev/fd/", "/proc/self/fd/", path))
    mode = os.stat(reachable).st_mode
    if not stat.S_ISREG(mode) or not mode & 0o111:
        raise OSError(errno.EACCES, "")
    if written.startswith(("/proc/", "/dev/fd/")):
        path = real
    return Target(written, path, real, memory.strings(call.argv, call.width) or [""], folder)


def variables_of(call: Call) -> dict[str, str]:
    entries = Memory(call.thread).strings(call.environment, call.width)
    # The first of a name is the one that most programs use.
    return {name: value for name, _, value in (each.partition("=") for each in entries[::-1])}


def first_line(call: Call, target: Target) -> bytes:
    try:
        descriptor = os.open(
            f"/proc/{call.thread}/root{target.real}", os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW
        )
    except OSError:
        return b"\x7fELF"  # A script that can't be read can't run.
    try:
        return os.read(descriptor, 256).partition(b"\n")[0]
    finally:
        os.close(descriptor)


def _follow(own: str, path: str) -> tuple[str, str]:
    """Resolves a path in the caller's root. Returns it, and a path by which we can reach it."""

    def reachable(place: str) -> str:
        prefix = next((each for each in _OWN if f"{place}/".startswith(f"{each}/")), "")
        return own + place.removeprefix(prefix) if prefix else f"{own}/root{place}"

    real, followed, remaining = "", 0, path.split("/")[::-1]
    while remaining:
        name = remaining.pop()
        if name in ("", ".", ".."):
            real = real.rpartition("/")[0] if name == ".." else real
            continue
        step = f"{real}/{name}"
        try:
            target = "" if step in _OWN else os.readlink(reachable(step))
        except OSError as error:
            # Anything else is for the final stat to find, after a `..` has had its say.
            if error.errno == errno.ENAMETOOLONG:
                raise
            target = ""
        if not target:
            real = step
        elif not remaining and _MAGIC_LINK.fullmatch(step):
            return target, reachable(step)
        elif (followed := followed + 1) > MAX_LINKS:
            raise OSError(errno.ELOOP, "")
        else:
            real = "" if target.startswith("/") else real
            remaining += target.split("/")[::-1]
    return real or "/", reachable(real or "/")
