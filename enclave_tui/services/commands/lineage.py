"""Remembers what each running program may pass on to the commands that it starts.

Forks go unseen, and both a process's number and its parent can change hands. So a standing
belongs to a program image: forks share it, and the next execve replaces it.
"""

import contextlib
from enum import Enum
from typing import NamedTuple

from enclave_tui.base.recent import Recent
from enclave_tui.services.commands import exec_process
from enclave_tui.services.commands.exec_process import Process
from enclave_tui.services.commands.exec_target import Target

# What is forgotten passes nothing on.
_REMEMBERED = 16384
_MAX_ANCESTORS = 256
# The words that #! can put before a script's own, for a few scripts in a chain.
_MAX_INTERPRETER_WORDS = 4


class Passes(Enum):
    NOTHING = "nothing"
    # Only to programs and scripts that no command can write.
    START_UP = "start-up"
    APPROVAL = "approval"


class Standing(NamedTuple):
    passes: Passes = Passes.NOTHING
    # Its name, if it is one.
    shell: str = ""
    # The name of an agent whose hooks are off.
    agent: str = ""
    # One of our scripts, whose only step is to start our Python.
    is_launcher: bool = False
    # For a wrapper: the words that end the one command which it stands for.
    stands_for: tuple[str, ...] = ()


class _Exec(NamedTuple):
    # If the process still has this image, the call failed.
    before: tuple[object, ...]
    standing: Standing


class Lineage:
    def __init__(self) -> None:
        self._by_image: Recent[tuple[object, ...], Standing] = Recent(_REMEMBERED)
        self._by_process: Recent[tuple[int, int], _Exec] = Recent(_REMEMBERED)
        self._by_words: Recent[int, Standing] = Recent(_REMEMBERED)

    def note(self, caller: Process, target: Target, standing: Standing) -> None:
        """Before its execve goes ahead."""
        self._by_process[caller.identity] = _Exec(caller.image, standing)
        self._by_words[hash((target.written, *target.argv[1:]))] = standing

    def standing_of(self, caller: Process) -> Standing:
        standing = self._by_image.get(caller.image)
        with contextlib.suppress(OSError):
            standing = standing or self._of_ancestors(caller)
        with contextlib.suppress(OSError):
            standing = standing or self._of_orphan(caller)
        if standing and caller.image:
            self._by_image[caller.image] = standing
        return standing or Standing()

    def _of_ancestors(self, caller: Process) -> Standing | None:
        process = caller
        for _ in range(_MAX_ANCESTORS):
            if process.image != caller.image:
                break
            made = self._by_process.get(process.identity)
            if made and made.before != caller.image:
                return made.standing
            process = exec_process.process(process.parent)
        return None

    def _of_orphan(self, caller: Process) -> Standing | None:
        """The process that made its image has gone, but the image still holds that call's words."""
        written, words = exec_process.origin_of(caller)
        starts = [1, *(i + 1 for i, w in enumerate(words[:_MAX_INTERPRETER_WORDS]) if w == written)]
        found = (self._by_words.get(hash((written, *words[start:]))) for start in starts[::-1])
        return next(filter(None, found), None)
