"""The list of a workspace's checkpoints: a heading, then one line for each, oldest first."""

import os
import time

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.base.files import write_atomically
from enclave_tui.base.text import shortened, visible
from enclave_tui.checkpoints.objects import sync, write_at_end

FORMAT = 1
MAX_LABEL = 300
_NAME = "enclave-checkpoints"
# More than the longest line.
_WINDOW = 8192
# The kinds that open and close a run or an undo. They tell the user's changes from the others.
OPENING, CLOSING = ("start", "restart", "undo"), ("exit", "undone")
# The label of a checkpoint that only git in another work tree has caused. It is not listed.
ELSEWHERE = "in another worktree"


class Checkpoint(NamedTuple):
    id: str
    time: float
    # start, restart, command, host, settled, exit, manual, undo or undone
    kind: str
    # The run or undo that took it, if any.
    run: str
    root: str
    # What followed it, as one visible line.
    label: str

    def line(self) -> bytes:
        return "\t".join(map(str, self)).encode() + b"\n"


def _parse(lines: list[bytes]) -> list[Checkpoint]:
    found = []
    for line in lines:
        try:
            number, when, kind, run, root, label = line.decode().split("\t")
            found.append(Checkpoint(str(int(number)), float(when), kind, run, root, label))
        except ValueError:
            continue  # A power failure left it unfinished.
    return found


class Journal:
    def __init__(self, folder: str) -> None:
        self.path = f"{folder}/journal"

    def _lines(self, size: int = -1) -> list[bytes]:
        try:
            with open(self.path, "rb") as file:
                lines = file.read(size).split(b"\n")[:-1]
        except FileNotFoundError:
            return []
        heading = b"".join(lines[:1]).split()
        is_ours = heading[:1] == [_NAME.encode()] and b"".join(heading).isascii()
        is_newer = heading[1:2] != [b"%d" % FORMAT] and b"".join(heading[1:2]).isdigit()
        if is_ours and is_newer:
            raise EnclaveError(f"{self.path} was written by a newer enclave. Upgrade this one.")
        if not (is_ours and len(heading) >= 4 and (heading[1] + heading[3]).isdigit()):
            raise EnclaveError(f"{self.path} is damaged. Move its folder away to start afresh.")
        return lines

    def generation(self) -> str:
        """Returns a word that changes before anything is removed from the store."""
        return "".join(line.split()[2].decode() for line in self._lines(_WINDOW)[:1])

    def all(self) -> list[Checkpoint]:
        return _parse(self._lines()[1:])

    def oldest(self) -> list[Checkpoint]:
        return _parse(self._lines(_WINDOW)[1:2])

    def append(self, kind: str, run: str, root: str, label: str) -> Checkpoint:
        with open(self.path, "rb") as file:
            start = file.seek(max(0, os.fstat(file.fileno()).st_size - _WINDOW))
            tail = file.read()
        last = _parse(tail.split(b"\n")[1:-1][-1:]) or self.all()[-1:]
        number = int(last[0].id) + 1 if last else self._first_number()
        text = shortened(visible(label[: MAX_LABEL + 1]), MAX_LABEL)
        checkpoint = Checkpoint(str(number), round(time.time(), 3), kind, run, root, text)
        end = start + tail.rfind(b"\n") + 1
        # If the same tree is listed already, a power failure could lose only the label.
        is_new = not last or last[0].root != root
        write_at_end(self.path, checkpoint.line(), end, durably=is_new)
        return checkpoint

    def _first_number(self) -> int:
        return int(self._lines(_WINDOW)[0].split()[3])

    def rewrite(self, kept: list[Checkpoint]) -> None:
        number = max((int(each.id) + 1 for each in self.all()), default=1)
        heading = f"{_NAME} {FORMAT} {os.urandom(8).hex()} {number}\n".encode()
        write_atomically(self.path, heading + b"".join(each.line() for each in kept))
        sync(os.path.dirname(self.path))
