"""What a run asks its user, and what the user can answer."""

from enclave_tui.base.fast_imports import Any, Literal, NamedTuple
from enclave_tui.base.text import command_line, visible

Choice = Literal["once", "run", "always", "deny"]


class HostCommand(NamedTuple):
    """A command to run outside the sandbox, with every name already resolved."""

    argv: list[str]
    # The real path of the program, and of the folder that it starts in.
    program: str
    dir: str
    env: dict[str, str]
    timeout: float = 60
    # Of the program's contents, when the sandbox could change them; otherwise empty.
    digest: str = ""


class Request(NamedTuple):
    id: str
    run: str
    # unboxexec, write, network, command or open. docs/requests.md lists each one's details.
    kind: str
    summary: str
    details: dict[str, Any]
    # Why it is asked, such as "matches no rule".
    reason: str
    # Seconds since the epoch, after which it is denied.
    deadline: float


class Answer(NamedTuple):
    choice: Choice
    # For a denial: the requester receives it.
    message: str = ""
    # For a remembered answer: when not 0, it covers every command that starts with this many
    # of the request's words, or the whole of a host's `wildcard`.
    prefix: int = 0
    # That the user has seen the request's `danger`.
    confirmed: bool = False


def summarise(argv: list[str]) -> str:
    line = command_line(word[:200] for word in argv[:100])
    return visible(line) if len(line) < 200 and len(argv) <= 100 else f"{line[:199]}…"
