"""Parses keystrokes from the outer terminal, and encodes them without a keyboard protocol."""

import re
from typing import NamedTuple

SHIFT, ALT, CTRL, SUPER = 1, 2, 4, 8
"""Modifier bits, numbered as in the xterm and kitty protocols."""

_NAMED = {"\r": "enter", "\t": "tab", "\x7f": "backspace", "\x1b": "escape"}
_CHARACTERS = {name: character for character, name in _NAMED.items()}
# With Alt or Ctrl down, the outer terminal names the unshifted key only: assume a US layout.
_SHIFTED = dict(zip("`1234567890-=[]\\;',./", '~!@#$%^&*()_+{}|:"<>?', strict=True))
_CONTROL_ALIASES = dict(
    zip(" 2345678/-?~`", "\0\0\x1b\x1c\x1d\x1e\x1f\x7f\x1f\x1f\x7f\x1e\0", strict=True)
)
_KITTY = re.compile(r"\x1b\[(\d{1,7})(?:;(\d{0,3})(?:;(\d{1,7}(?::\d{1,7})*))?)?u")
_XTERM = re.compile(r"\x1b\[27;(\d{1,3});(\d{1,7})~")
_KITTY_FUNCTION_KEYS = range(0xE000, 0xF900)


class Keystroke(NamedTuple):
    key: str
    """One unshifted character, or a name such as "enter", "up" or "f5"."""
    modifiers: int = 0
    text: str = ""
    """What the key writes when neither Alt nor Ctrl is down."""


def character_keystroke(character: str, modifiers: int = 0) -> Keystroke:
    if character in _NAMED:
        return Keystroke(_NAMED[character], modifiers)
    if character < " ":
        key = " " if character == "\0" else chr(ord(character) + 64).lower()
        return Keystroke(key, modifiers | CTRL, key)
    if character.isascii() and character.isupper():
        return Keystroke(character.lower(), modifiers | SHIFT, character)
    if modifiers & SHIFT:
        return Keystroke(character, modifiers, _SHIFTED.get(character, character.upper()))
    return Keystroke(character, modifiers, character)


def parse_keystroke(sequence: str) -> Keystroke | None:
    """Parse a key's sequence. Return None for arrows and the like, which Textual names rightly."""
    if len(sequence) == 1:
        return character_keystroke(sequence)
    if len(sequence) == 2 and sequence[0] == "\x1b":
        return character_keystroke(sequence[1], ALT)
    if match := _KITTY.fullmatch(sequence):
        code, held, text_codes = match.groups("")
    elif match := _XTERM.fullmatch(sequence):
        held, code, text_codes = *match.groups(), ""
    else:
        return None
    modifiers = max(int(held or 1) - 1, 0) & (SHIFT | ALT | CTRL | SUPER)
    try:
        character = chr(int(code))
        text = "".join(chr(int(part)) for part in text_codes.split(":") if part)
    except ValueError:
        return None
    is_function_key = ord(character) in _KITTY_FUNCTION_KEYS
    if text and text.isprintable():
        # Alt that wrote another character is a Mac's Option key, already spent.
        if text.lower() not in (character, _SHIFTED.get(character)):
            modifiers &= ~ALT
        key = text[0] if is_function_key or character < " " else character
        return Keystroke(key, modifiers, text)
    return None if is_function_key else character_keystroke(character, modifiers)


def classic_bytes(stroke: Keystroke) -> bytes | None:
    """Encode a key for a program with no keyboard protocol. Return None if its modes matter."""
    key, modifiers, text = stroke
    if len(key) > 1 and key not in _CHARACTERS:
        return None
    if modifiers & SUPER:
        return b""
    if key == "enter" and modifiers & SHIFT:
        text = "\n"  # A new line to agents, and plain Enter to a shell.
    elif key == "tab" and modifiers & SHIFT:
        text = "\x1b[Z"
    elif key == "backspace" and modifiers & CTRL:
        text = "\b"
    elif key in _CHARACTERS:
        text = _CHARACTERS[key]
    elif modifiers & CTRL and text in _CONTROL_ALIASES:
        text = _CONTROL_ALIASES[text]
    elif modifiers & CTRL and len(text) == 1 and "@" <= text <= "~":
        text = chr(ord(text) & 0x1F)
    return (("\x1b" if modifiers & ALT else "") + text).encode(errors="replace")
