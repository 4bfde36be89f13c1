"""Lists a line's commands together with all that they wrap."""

import os
import time
from collections.abc import Iterable
from typing import NamedTuple

from enclave_tui.guard.command import MAX_LINE, MAX_PARTS, Command, TooLarge, check_nesting
from enclave_tui.guard.wrappers import unwrap

# Each level of wrapping reads its words again.
_MAX_WORK = 16 * MAX_LINE
_MAX_SECONDS = 2


class Part(NamedTuple):
    command: Command
    # The index of the part that runs it.
    wrapper: int | None = None
    # It only runs the parts that follow.
    transparent: bool = False


def parts_of(commands: Iterable[Command]) -> list[Part]:
    """Lists the commands, each followed by those that it wraps. Raises TooLarge."""
    parts: list[Part] = []
    todo: list[tuple[Command, int | None, int]] = [(each, None, 0) for each in commands]
    todo.reverse()
    work = certain = 0
    deadline = _seconds_spent() + _MAX_SECONDS
    while todo:
        command, wrapper, depth = todo.pop()
        wrapping = unwrap(command) if command.words else None
        check_nesting(depth)
        certain += not command.guessed
        if certain > MAX_PARTS:
            raise TooLarge(f"it holds more than {MAX_PARTS:,} commands")
        if not wrapping:
            parts.append(Part(command, wrapper))
            continue
        work += sum(len(word.text) + 8 for word in command.words) + len(command.stdin)
        if work > _MAX_WORK or _seconds_spent() > deadline:
            raise TooLarge("it wraps too much text too many times")
        inner = list(wrapping.commands)
        for line in filter(None, wrapping.lines):
            # Most held commands need no parser.
            from enclave_tui.guard.syntax import commands_in

            inner += commands_in(line)
        if command.guessed:
            inner = [each._replace(guessed=True) for each in inner]
        if command.fed:
            inner = [each._replace(fed=True) for each in inner]
        todo += [(each, len(parts), depth + 1) for each in reversed(inner)]
        command = command._replace(doubt=command.doubt or wrapping.doubt)
        parts.append(Part(command, wrapper, wrapping.transparent))
    return parts


def _seconds_spent() -> float:
    """Returns the processor time used, including that of the parser's child processes."""
    times = os.times()
    return time.thread_time() + times.children_user + times.children_system
