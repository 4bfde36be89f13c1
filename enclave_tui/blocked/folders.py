"""Finds the folder that a relative path in the pane starts from."""

import os
import re
import signal
from collections.abc import Iterable, Iterator
from functools import cached_property

from enclave_tui.sandbox.refusal_report import RefusalReport

_SHELLS = (b"sh", b"bash", b"dash", b"zsh", b"fish", b"ksh", b"make")
_MAX_PROCESSES = 200
_MAX_TEXT, _MAX_NAMED = 2000, 5
_NAMED = re.compile(
    r"""(?<![\w./-])(?:cd|pushd|-C|Entering directory) +((?:'[^'\n]*'|"[^"\n]*"|[^\s;&|()'"])+)"""
)


def lacks_folder(reports: Iterable[RefusalReport]) -> bool:
    """Tells whether a refused write is known only by a relative path."""
    paths = (path for each in reports if each.error == "EROFS" for path in each.paths)
    return any(not path.startswith("/") for path in paths)


def named_in(text: str, start: str) -> list[str]:
    """Returns the folders that a command line or a screen changes into, the latest first."""
    words = _NAMED.findall(text[-_MAX_TEXT:])[-_MAX_NAMED:]
    plain = (re.sub(r"^\$HOME\b", "~", re.sub("['\"\0]", "", word)) for word in reversed(words))
    # Only our own home: looking up another user's could go over the network.
    paths = (os.path.expanduser(word) if word[:2] in ("~", "~/") else word for word in plain)
    return list(filter(os.path.isdir, (os.path.join(start, path) for path in paths)))


class CommandFolders:
    """The working folders of the foreground job and its shells, innermost first, read lazily.

    The program that printed the error has usually ended, but what started it is still there.
    Last come the folders named in `text`, for a shell that has ended or moved on as well.
    """

    def __init__(self, init_pid: int | None, workspace: str, text: str) -> None:
        self._init_pid, self._workspace, self._text = init_pid, workspace, text

    def __iter__(self) -> Iterator[str]:
        return iter(self._folders)

    @cached_property
    def _folders(self) -> list[str]:
        folders: list[str] = []
        # The shells that wait for a job, whose leader may have ended.
        waiting: list[str] = []
        processes = _children(self._init_pid) if self._init_pid else []
        for index, pid in enumerate(processes):
            try:
                is_in_front, controls_jobs = _roles_of(pid)
                if is_in_front or controls_jobs:
                    (folders if is_in_front else waiting).append(os.readlink(f"/proc/{pid}/cwd"))
            except OSError:
                continue  # It has just ended.
            if index < _MAX_PROCESSES:
                processes += _children(pid)[:_MAX_PROCESSES]
        folders = (folders or waiting)[::-1] or [self._workspace]
        return list(dict.fromkeys(folders + named_in(self._text, folders[0])))


def _children(pid: int) -> list[int]:
    try:
        with open(f"/proc/{pid}/task/{pid}/children") as file:
            return list(map(int, file.read().split()))
    except OSError:
        return []


def _roles_of(pid: int) -> tuple[bool, bool]:
    """Tells whether a process leads the foreground job, and whether it is an interactive shell."""
    with open(f"/proc/{pid}/stat", "rb") as file:
        name, _, rest = file.read().partition(b"(")[2].rpartition(b")")
    fields = rest.split()
    group, foreground, ignored = int(fields[2]), int(fields[5]), int(fields[30])
    is_in_front = foreground in (group, -1) and (pid == group or name in _SHELLS)
    # A shell ignores this signal in order to take the terminal back from its jobs.
    return is_in_front, name in _SHELLS and bool(ignored & (1 << (signal.SIGTTOU - 1)))
