"""Reads refusals from strace's lines, whose form is set by the options that it starts with."""

import os
import re

from enclave_tui.base.escapes import unescaped
from enclave_tui.base.recent import Recent
from enclave_tui.policy.policy import Policy
from enclave_tui.sandbox.refusal_report import Error, Operation, RefusalReport

_MAX_PROCESSES = 10_000
_REFUSALS: tuple[Error, ...] = ("EROFS", "EACCES", "EBUSY", "ENOENT")
_ERRORS = {error.encode(): error for error in _REFUSALS}
_CALL = re.compile(rb"(\d+) +(\w+)\((.*)\) += (-1 (\w+))?")
# A path with the folder that it starts from, or a descriptor alone. strace escapes " and >.
_PATH = re.compile(rb'(?:<([^>]*)>, )?"((?:\\.|[^"\\])*)"(\.\.\.)?|<([^>]*)>')
_OWN_FOLDER = re.compile(rb"AT_FDCWD<([^>]*)>")
_OPERATIONS: dict[Operation, re.Pattern[bytes]] = {
    "probe": re.compile(rb"stat|access|readlink|getxattr|listxattr|execve|inotify|name_to"),
    "folder": re.compile(rb"mkdir"),
    "entry": re.compile(rb"rename|unlink|rmdir|link|mknod"),
    "read": re.compile(rb"open|chdir"),
}
_FOR_WRITING = re.compile(rb"O_(?:WRONLY|RDWR|CREAT|TRUNC)")


class Trace:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        # The first two processes are bubblewrap and our init, whose failures are not refusals.
        self._ours: list[bytes] = []
        # A thread → a list of one folder, which the threads of a process share.
        self._folders: Recent[bytes, list[bytes]] = Recent(_MAX_PROCESSES)
        self._latest = os.fsencode(policy.workspace)

    def read(self, line: bytes) -> RefusalReport | None:
        if not (call := _CALL.match(line)):
            return None
        pid, name, arguments, failed, error = call.groups()
        if len(self._ours) < 2 and pid not in self._ours:
            self._ours.append(pid)
        if pid in self._ours:
            return None
        folder = self._folder_of(pid)
        if own := _OWN_FOLDER.match(arguments):
            folder[0] = _decoded(own[1])
        elif name.endswith(b"chdir") and not failed:
            folder[0] = os.path.realpath(next(iter(_paths(arguments, folder[0])), folder[0]))
        self._latest = folder[0]
        if error not in _ERRORS:
            return None
        paths = [os.fsdecode(path) for path in _paths(arguments, folder[0])][:2]
        if name.startswith((b"symlink", b"link")):
            paths = paths[-1:]
        elif b"xattr" in name:
            paths = paths[:1]
        if not paths or (error == b"ENOENT" and not self._is_out_of_sight(paths[0])):
            return None
        operations = (op for op, sign in _OPERATIONS.items() if sign.search(name))
        operation: Operation = next(operations, "write")
        if operation == "read" and _FOR_WRITING.search(arguments.rpartition(b'"')[2]):
            operation = "write"
        return RefusalReport(tuple(paths), _ERRORS[error], operation)

    def _is_out_of_sight(self, path: str) -> bool:
        """Tells whether a path is hidden. Nearly every missing file is just missing."""
        return not self._policy.reads.deciding(os.path.normpath(path)).allow

    def _folder_of(self, pid: bytes) -> list[bytes]:
        """Tracks a thread's folder, as old calls such as mkdir don't say where a path starts."""
        if folder := self._folders.get(pid):
            self._folders.move_to_end(pid)
            return folder
        try:
            with open(b"/proc/%s/status" % pid, "rb") as file:
                process, parent = re.findall(rb"^(?:Tgid|PPid):\s(\d+)", file.read(), re.M)
        except (OSError, ValueError):
            process = parent = b""  # It has ended, so it probably was a fork of the latest.
        inherited = self._folders.get(parent, [self._latest])
        self._folders[pid] = folder = self._folders.get(process) or [inherited[0]]
        return folder


def _paths(arguments: bytes, folder: bytes) -> list[bytes]:
    joined = (
        os.path.join(_decoded(start or alone) or folder, _decoded(path))
        for start, path, was_cut, alone in _PATH.findall(arguments)
        if not was_cut
    )
    return [path for path in joined if path.startswith(b"/")]


def _decoded(text: bytes) -> bytes:
    return os.fsencode(unescaped(os.fsdecode(text))) if b"\\" in text else text
