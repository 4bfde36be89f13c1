"""Undoes the backslash escapes with which C programs, shells and Python print a name."""

import os
import re

_ESCAPE = re.compile(
    r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5})|(.))"
)
_NAMED = dict(zip("abefnrtv", "\a\b\x1b\f\n\r\t\v", strict=True))


def unescaped(text: str, *, python: bool = False) -> str:
    """Decodes the escapes. \\xe9 is a character in a Python string, and a byte elsewhere."""

    def replace(escape: re.Match[str]) -> str:
        octal, pair, short, long, other = escape.groups()
        if other:
            return _NAMED.get(other, other)
        number = int(octal, 8) & 0xFF if octal else int(pair or short or long, 16)
        is_byte = octal or (pair and not python)
        return os.fsdecode(bytes([number])) if is_byte else chr(number)

    if "\\" not in text:
        return text
    try:
        # Joins the bytes that make up one character.
        return os.fsdecode(os.fsencode(_ESCAPE.sub(replace, text)))
    except UnicodeEncodeError:
        return ""
