"""Parses input so that the pane gets exactly what the user typed.

Textual's parser reports Alt+B as Ctrl+Left and Alt+Enter as Enter, is slow to believe in a lone
Escape, and turns escapes inside a paste into keys. This one cuts the input into sequences first,
lets Textual name each, and keeps the sequence on the event.
"""

import re
import select
from collections.abc import Iterable, Iterator

from textual import events
from textual.keys import Keys, key_to_character
from textual.message import Message

from enclave_tui.terminal.keys import (
    ALT,
    CTRL,
    SHIFT,
    SUPER,
    Keystroke,
    character_keystroke,
    parse_keystroke,
)
from enclave_tui.widgets.textual_internals import InputParser

ESCAPE_SECONDS = 0.025
"""How long the rest of a sequence may lag behind its Escape."""

_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_SEQUENCE = re.compile(
    r"\x1b\[\[[A-E] | \x1b\[\d+\$ | \x1b\[[-0-?]*\$?[@-~] | \x1bO\d*[@-~] | \x1b[^\x1b] | .",
    re.DOTALL | re.VERBOSE,
)
_UNFINISHED = re.compile(r"\x1b(\[[-0-?]{0,64}|\[\?[\d;]{1,16}\$|O)?")
_REPORT = re.compile(r"\x1b\[(<[-\d;]+[Mm]|[IO]|48;[\d;:]+t|\?\d+;\d\$y)")
_MODIFIERS = {"shift": SHIFT, "alt": ALT, "meta": ALT, "ctrl": CTRL, "super": SUPER}
_MODIFIER_KEY = re.compile(r"(left|right|iso)_.*|.*_lock")


class TypedKey(events.Key):
    """A key event that remembers the sequence behind it."""

    def __init__(self, key: events.Key, sequence: str) -> None:
        super().__init__(key.key, key.character)
        self.sequence = sequence


TypedKey.handler_name = events.Key.handler_name


class FaithfulParser(InputParser):
    input_descriptor = 0

    def __init__(self, debug: bool = False) -> None:
        super().__init__(debug)
        self._unfinished = ""
        self._pasted: list[str] | None = None

    def feed(self, data: str) -> Iterable[Message]:
        if not data:
            yield from super().feed(data)
            return
        data, self._unfinished = self._unfinished + data, ""
        position = 0
        while position < len(data):
            if self._pasted is not None:
                end = data.find(_PASTE_END, position)
                if end < 0:  # The closing bracket may have been cut in two.
                    end = max(position, len(data) - len(_PASTE_END))
                    self._pasted.append(data[position:end])
                    self._unfinished = data[end:]
                    return
                # A file dropped on a window in the background would find no widget focused.
                yield events.AppFocus()
                yield events.Paste(("".join(self._pasted) + data[position:end]).replace("\0", ""))
                self._pasted = None
                position = end + len(_PASTE_END)
            elif _UNFINISHED.fullmatch(data, position) and (
                len(data) - position > 2 or self._more_is_coming()
            ):
                self._unfinished = data[position:]
                return
            elif match := _SEQUENCE.match(data, position):
                position = match.end()
                yield from self._interpret(match[0])

    def _more_is_coming(self) -> bool:
        return bool(select.select([self.input_descriptor], [], [], ESCAPE_SECONDS)[0])

    def _interpret(self, sequence: str) -> Iterator[Message]:
        if sequence == _PASTE_START:
            self._pasted = []
        elif _REPORT.fullmatch(sequence):
            yield from super().feed(sequence)
        else:
            keys = self._name(sequence)
            # Text from an input method is several keys in one sequence.
            for key in keys:
                yield TypedKey(key, sequence if len(keys) == 1 else key.character or "")

    def _name(self, sequence: str) -> list[events.Key]:
        try:
            keys = self.key_events(sequence)
        except (ValueError, OverflowError):  # A key code that is no character.
            return []
        if not keys and len(sequence) == 2:
            keys = self.key_events(sequence[1], alt=True)
        keys = [key for key in keys if key.key != Keys.Ignore]
        if not keys and parse_keystroke(sequence):
            return [events.Key("unknown", None)]
        return keys


def keystroke(event: events.Key) -> Keystroke | None:
    """Return the key behind an event, or None for a modifier pressed alone."""
    if isinstance(event, TypedKey) and (stroke := parse_keystroke(event.sequence)):
        return stroke
    *held, name = event.key.split("+")
    if _MODIFIER_KEY.fullmatch(name) and not key_to_character(name):
        return None
    modifiers = sum({_MODIFIERS.get(modifier, 0) for modifier in held})
    character = key_to_character(name) or (event.character if event.is_printable else None)
    if character and name not in ("backspace", "delete"):
        return character_keystroke(character, modifiers)
    return Keystroke(name, modifiers)
