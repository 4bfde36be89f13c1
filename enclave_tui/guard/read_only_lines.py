"""Recognises lines that can't have written anything. It is a hint, and allows nothing."""

from enclave_tui.guard.command import TooLarge
from enclave_tui.guard.parts import parts_of
from enclave_tui.guard.read_only_commands import is_read_only
from enclave_tui.guard.syntax import commands_in

# A longer line is not worth the time that reading it takes.
_MAX_LINE = 2000


def only_reads(line: str) -> bool:
    if len(line) > _MAX_LINE:
        return False
    try:
        commands = [part.command for part in parts_of(commands_in(line))]
    except TooLarge:
        return False
    return all(
        each.words and not each.doubt and "/" not in each.argv[0] and is_read_only(each.words)
        for each in commands
    )
