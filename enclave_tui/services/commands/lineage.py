"""Remembers what each running program may pass on to the commands that it starts.

Forks go unseen, and both a process's number and its parent can change hands. So an approval
belongs to a program image: forks share it, and the next execve replaces it.
"""

import contextlib
from enum import Enum
from typing import NamedTuple

from enclave_tui.base.recent import Recent
from enclave_tui.services.commands import exec_process
from enclave_tui.services.commands.exec_process import Process
from enclave_tui.services.commands.exec_target import Target

# A program that has been forgotten passes no approval on.
_REMEMBERED = 16384
_MAX_ANCESTORS = 256
# The words that #! can put before a script's own, for a few scripts in a chain.
_MAX_INTERPRETER_WORDS = 4


class InheritedApproval(Enum):
    """Says which of the commands that a program starts may run without review."""

    NONE = "none"
    # Only programs and scripts that no command can write.
    SHELL_STARTUP = "shell-startup"
    FULL = "full"


class ProcessApproval(NamedTuple):
    inherited: InheritedApproval = InheritedApproval.NONE
    # The program's name, if it is a shell.
    shell: str = ""
    # The name of an agent whose hooks are off.
    agent: str = ""
    # One of our scripts, whose only step is to start our Python.
    is_launcher: bool = False
    # For a wrapper: the words that end the one command which it runs.
    wraps: tuple[str, ...] = ()


class _Exec(NamedTuple):
    # If the process still has this image, the call failed.
    before: tuple[object, ...]
    approval: ProcessApproval


class Lineage:
    def __init__(self) -> None:
        self._by_image: Recent[tuple[object, ...], ProcessApproval] = Recent(_REMEMBERED)
        self._by_process: Recent[tuple[int, int], _Exec] = Recent(_REMEMBERED)
        self._by_words: Recent[int, ProcessApproval] = Recent(_REMEMBERED)

    def note(self, caller: Process, target: Target, approval: ProcessApproval) -> None:
        """Records the approval of a program, just before its execve goes ahead."""
        self._by_process[caller.identity] = _Exec(caller.image, approval)
        self._by_words[hash((target.written, *target.argv[1:]))] = approval

    def approval_of(self, caller: Process) -> ProcessApproval:
        approval = self._by_image.get(caller.image)
        with contextlib.suppress(OSError):
            approval = approval or self._of_ancestors(caller)
        with contextlib.suppress(OSError):
            approval = approval or self._of_orphan(caller)
        if approval and caller.image:
            self._by_image[caller.image] = approval
        return approval or ProcessApproval()

    def _of_ancestors(self, caller: Process) -> ProcessApproval | None:
        process = caller
        for _ in range(_MAX_ANCESTORS):
            if process.image != caller.image:
                break
            made = self._by_process.get(process.identity)
            if made and made.before != caller.image:
                return made.approval
            process = exec_process.process(process.parent)
        return None

    def _of_orphan(self, caller: Process) -> ProcessApproval | None:
        """Finds an approval by the words in the image, when the process that made it has gone."""
        written, words = exec_process.origin_of(caller)
        starts = [1, *(i + 1 for i, w in enumerate(words[:_MAX_INTERPRETER_WORDS]) if w == written)]
        found = (self._by_words.get(hash((written, *words[start:]))) for start in starts[::-1])
        return next(filter(None, found), None)
