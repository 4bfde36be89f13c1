"""Restarts a run in place: the process becomes a new run, with the same terminal and grants."""

import os
import sys

from enclave_tui.base.fast_imports import TYPE_CHECKING, Any, NamedTuple
from enclave_tui.settings.settings import Settings

if TYPE_CHECKING:
    from enclave_tui.agents.resume import Conversation

# What a program that was ended may have left on: the other screen, the mouse, focus reports,
# bracketed paste, held output, key protocols, a hidden cursor and colours.
_PLAIN_TERMINAL = (
    b"\x1b[?1047l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[?2026l"
    b"\x1b[<99u\x1b[>4m\x1b[?25h\x1b[m\r\n"
)


class Handover(NamedTuple):
    """What a restarted run takes over from the one before it."""

    # Those of the first launch, since the sandbox may have changed the files.
    settings: Settings
    # The user's command, and the one to start now.
    command: list[str]
    argv: list[str]
    conversation: "Conversation | None"
    # Whether `argv` takes up an earlier conversation.
    resumes: bool
    trace: bool
    # The grants for this run, as JSON.
    grants: list[dict[str, Any]]
    first_id: str


def terminal_modes() -> list[Any] | None:
    """Return the terminal's modes, or None when a script has the command's input or output."""
    if not (os.isatty(0) and os.isatty(1)):
        return None
    import termios

    try:
        return termios.tcgetattr(0)
    except termios.error:
        return None  # The terminal has hung up.


def restore_terminal(modes: list[Any]) -> None:
    import termios

    try:
        os.write(1, _PLAIN_TERMINAL)
        # Keys that were meant for the old command must not answer the new one's questions.
        termios.tcsetattr(0, termios.TCSAFLUSH, modes)
    except termios.error as error:
        raise OSError(*error.args) from None


def become(argv: list[str], handover: Handover) -> None:
    """Replace this process, so that no descriptor or helper of the old run outlives it."""
    import pickle
    import tempfile

    from enclave_tui.base import locations

    # It has no name, and is made where no sandbox can write.
    with tempfile.TemporaryFile(dir=locations.control_folder()) as file:
        pickle.dump(handover, file)
        file.seek(0)
        os.set_inheritable(file.fileno(), True)
        os.execv(argv[0], [*argv, str(file.fileno())])


def take_over() -> Handover:
    """Read what `become` has left for this process."""
    import pickle

    with open(int(sys.argv[1]), "rb") as file:
        handover: Handover = pickle.load(file)
    return handover
