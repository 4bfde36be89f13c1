"""Works out the command that resumes an agent's conversation, from `[resume]` in its file."""

import os
from collections.abc import Iterator, Sequence

from enclave_tui.base import data
from enclave_tui.base.fast_imports import Any, NamedTuple
from enclave_tui.policy.agents import agent_in, program_index

# Shorter values are an index or a word to search for, which may mean another one next time.
_ID_LENGTHS = range(20, 101)


class Conversation(NamedTuple):
    """Holds all that it takes to resume a run's agent, in fields that JSON can store."""

    agent: str
    # The words up to and including the one that names the agent.
    program: list[str]
    # The user's arguments, without their first prompt and their choice of conversation.
    arguments: list[str]
    # This is empty while it is unknown.
    id: str
    # Whether the user's command starts a conversation, and doesn't take one up.
    is_new: bool

    def command(self, how: str) -> list[str]:
        """Return the command with the words of `known`, `latest` or `new`."""
        return [*self.program, *self.words(how), *self.arguments]

    def words(self, how: str) -> list[str]:
        return [self.id if word == "$ID" else word for word in _words(self.agent, how)]

    def resuming(self) -> "tuple[list[str], Conversation]":
        """Return the command that takes it up again, and the conversation as it is then."""
        return self.command("known" if self.id else "latest"), self._replace(is_new=False)

    def afresh(self) -> "tuple[list[str], Conversation]":
        """Return the command that starts a new one with the user's options, and that one."""
        new = self._replace(id=_uuid() if self.words("new") else "", is_new=True)
        return new.command("new"), new


def is_id(text: str) -> bool:
    """Say whether this can be a conversation's id. It comes from a sandbox, so is no option."""
    plain = text.replace("-", "").replace("_", "")
    return len(text) in _ID_LENGTHS and text[0] != "-" and plain.isascii() and plain.isalnum()


def start_conversation(command: Sequence[str]) -> tuple[list[str], Conversation | None]:
    """Return the command to start, with an id of our choice if its agent takes one."""
    found = conversation_in(command)
    if not (found and found.is_new and found.words("new")):
        return list(command), found
    found = found._replace(id=_uuid())
    return [*found.program, *found.words("new"), *command[len(found.program) :]], found


def conversation_in(command: Sequence[str]) -> Conversation | None:
    """Return None unless the command starts a conversation that we can surely resume."""
    if not (agent := agent_in(command)) or "resume" not in data.agents()[agent]:
        return None
    start = program_index(command) + 1
    program, kept, selectors = list(command[:start]), [], []
    # `npm exec` takes every option before a -- for its own.
    if "npm" in map(os.path.basename, program) and "--" not in program:
        return None
    keeps_operands = _spec(agent).get("keeps_operands", False)
    known = _words(agent, "switches values lists")
    for name, words in _arguments(agent, command[start:]):
        is_option = name.startswith("-") and name != "--"
        if name in _words(agent, "never"):
            return None
        if name in _words(agent, "selects names"):
            selectors.append((name, words[-1].rpartition("=")[2]))
        elif is_option and name not in known and len(words) > 1 and not keeps_operands:
            return None  # The word after an option that we don't know may be the prompt.
        elif (is_option or keeps_operands) and name not in _words(agent, "first_only"):
            kept += words
    ids = [value for name, value in selectors if name in _words(agent, "names") and is_id(value)]
    own_id = ids[0] if ids and len(selectors) == 1 else ""
    return Conversation(agent, program, kept, own_id, is_new=not selectors)


def _arguments(agent: str, arguments: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each option's name with its words, and each operand as both."""
    index = 0
    while index < len(arguments):
        word, end = arguments[index], index + 1
        is_option = word.startswith("-")
        if word == "--":
            end = len(arguments)
        elif word in _words(agent, "values") or (
            is_option and "=" not in word and word not in _words(agent, "switches")
        ):
            last = len(arguments) if word in _words(agent, "lists") else end + 1
            while end < min(last, len(arguments)) and not arguments[end].startswith("-"):
                end += 1
        yield word.partition("=")[0] if is_option else word, list(arguments[index:end])
        index = end


def _spec(agent: str) -> dict[str, Any]:
    return dict(data.agents()[agent]["resume"])


def _words(agent: str, keys: str) -> list[str]:
    spec = _spec(agent)
    return [word for key in keys.split() for word in spec.get(key, "").split()]


def _uuid() -> str:
    """Make a version 4 UUID, without the time that importing `uuid` takes."""
    digits = os.urandom(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"
