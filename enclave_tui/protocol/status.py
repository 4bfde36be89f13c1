"""What a pane's program is doing, and the words of the notification that says so."""

import os
from typing import Literal, NamedTuple

from enclave_tui.base.text import shortened, visible
from enclave_tui.protocol.directory import RunInfo

# It is empty while the program has given no sign. "waiting" is for the user, at its own prompt.
State = Literal["", "working", "idle", "waiting"]
MAX_SOURCES, MAX_TEXT_CHARACTERS = 64, 160
SETTLE_SECONDS = 0.7
"""How long a state must last to be notified, as an agent's signs of it arrive one by one."""
NOTIFY_SECONDS = 3.0
"""The least time between two notifications of one run, which can cause them at will."""


class Status(NamedTuple):
    state: State = ""
    # The program's own words, which are untrusted.
    text: str = ""


def is_news(before: State, after: State) -> bool:
    """Tell whether a change is a question or a finished turn."""
    return before != after and (after == "waiting" or (before, after) == ("working", "idle"))


def notification(run: RunInfo, status: Status) -> str:
    """Return one line with no control characters, however the run names itself."""
    name, folder = (os.path.basename(path)[:40] for path in (run.command[0], run.workspace))
    what = "needs you" if status.state == "waiting" else "has finished"
    text = f": {shortened(status.text, MAX_TEXT_CHARACTERS)}" if status.text else ""
    return visible(f"{name} in {folder} {what}{text}")
