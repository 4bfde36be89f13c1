"""Keeps keys that were meant for the panel from reaching a command as a prompt."""

from typing import Literal

from textual import events

from enclave_tui.widgets.keys import PANEL_KEY

# No prompt starts with these, so they act on the panel.
_ACTIONS = {"+": "new_pane", "[": "next_pane(-1)", "]": "next_pane(1)"}
# A prompt may start with these, but is hardly ever just one of them.
_PANEL_LETTERS = frozenset("123456bNPXqxz/?!")
NOT_SENT = "Enter wasn't sent: that looked like a panel key"


class SlipGuard:
    """Catches the panel's keys when, after an answer, habit has led the user into the pane."""

    def __init__(self) -> None:
        self._step: Literal["", "answered", "crossed", "typed"] = ""

    def note_answer(self) -> None:
        self._step = "answered"

    def instead_of(self, key: events.Key, *, in_pane: bool) -> str:
        """Return the app's action to run in the key's place, if the pane must not get it."""
        step, self._step = self._step, ""
        if not in_pane:
            if step == "answered" and key.key != "escape":
                self._step = "crossed" if key.key == PANEL_KEY else step
        elif step == "crossed" and key.character in _ACTIONS:
            return _ACTIONS[key.character]
        elif step == "crossed" and key.character in _PANEL_LETTERS:
            self._step = "typed"
        elif step == "typed" and key.key == "enter":
            return f"tell({NOT_SENT!r})"
        return ""
