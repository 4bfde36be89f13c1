"""A simple command, and the limits of what is read."""

from typing import NamedTuple

from enclave_tui.base.errors import EnclaveError
from enclave_tui.guard.words import Word

MAX_LINE = 256 << 10
MAX_PARTS = 2000
MAX_NESTING = 32
# Two of the reasons why no rule may allow a command.
ASSIGNS, REDIRECTS = "sets a variable", "redirects output to a file"


class TooLarge(EnclaveError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem}, which is past the limit of review")


class Command(NamedTuple):
    # The command as it was written.
    text: str
    # Empty for what isn't a program, such as an assignment.
    words: tuple[Word, ...] = ()
    # Why no rule may allow it.
    doubt: str = ""
    # What a here-document feeds it.
    stdin: str = ""
    # It may not run at all, so only deny rules look at it.
    guessed: bool = False
    # The name of the function that holds it.
    function: str = ""
    # A pipe, a file or a here-document gives it input, which its words don't show.
    fed: bool = False
    # It is the `cat` that only quotes a word of another command.
    quotes: bool = False
    # A shell reads it, so its first word may name a builtin.
    in_shell: bool = False
    # The files that its redirections write to.
    writes: tuple[Word, ...] = ()

    @property
    def argv(self) -> list[str]:
        return [word.text for word in self.words]


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise TooLarge(f"it nests more than {MAX_NESTING} deep")
