"""Stores what the launcher last started in a project, where no sandbox can change it."""

from contextlib import suppress
from typing import NamedTuple

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import read_store, write_store

MAX_COMMANDS = 10


class Memory(NamedTuple):
    # The latest first.
    commands: list[list[str]]
    # The agents that a shell or another command may start.
    agents: list[str]


def _path(project: str) -> str:
    return f"{locations.project_state(project)}/launcher.json"


def recall(project: str) -> Memory:
    # The next launch replaces a damaged file.
    with suppress(EnclaveError):
        if stored := read_store(_path(project), Memory.__annotations__):
            return Memory(list(filter(None, stored["commands"])), stored["agents"])
    return Memory([], [])


def remember(project: str, command: list[str], agents: list[str]) -> None:
    earlier = (each for each in recall(project).commands if each != command)
    # A launch must not fail for want of this.
    with suppress(EnclaveError):
        write_store(_path(project), Memory([command, *earlier][:MAX_COMMANDS], agents)._asdict())
