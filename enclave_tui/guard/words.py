"""One shell word, with its quotes and escapes taken out."""

import os
import re
from enum import IntEnum
from typing import NamedTuple


class Known(IntEnum):
    """How much of a word's value its text tells."""

    ALL = 0
    # It stands for file names.
    PATTERN = 1
    NOTHING = 2


class Word(NamedTuple):
    # Expansions stay as they were written.
    text: str
    known: Known = Known.ALL


_PLAIN = re.compile(r"[\w@%+:,./-][\w@%+=:,./-]*")
_PIECE = re.compile(
    r"""'(?P<single>[^']*)'
      | \$'(?P<ansi>(?:[^'\\]|\\.)*)'
      | \$?"(?P<double>(?:[^"\\]|\\.)*)"
      | \\(?P<escaped>.)
      | (?P<bare>[^'"\\$]+|.)""",
    re.VERBOSE | re.DOTALL,
)
_ANSI_ESCAPE = re.compile(
    r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|U([0-9a-fA-F]{1,8})|(.))", re.DOTALL
)
_ANSI_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
# In double quotes, a dollar sign before a blank, a bar or the end is only a dollar sign.
_EXPANDS = re.compile(r"`|\$(?![ |)/]|\Z)")
# How agents pass a message of several lines.
_HERE_TEXT = re.compile(r"""([\w=-]*)"\$\(cat << ?(['"])(\w+)\2\n(.*)\n\3\n[ \t]*\)\"""", re.DOTALL)
_PAIRED = re.compile(r"""(?<!\\)\([^()'"`\\\n]*\)""")


def read_word(raw: str) -> Word:
    if _PLAIN.fullmatch(raw):
        return Word(raw)
    if (quoted := here_text(raw)) is not None:
        return Word(quoted)
    # `bare` is the word with each quoted piece as one harmless character.
    text, bare, known = "", "", Known.ALL
    for piece in _PIECE.finditer(raw):
        kind = str(piece.lastgroup)
        value = piece[kind]
        if kind == "escaped" and value == "\n":
            continue
        if kind == "double":
            unescaped = re.sub(r"\\[^\n]", " ", value).replace("\\\n", "")
            if _EXPANDS.search(unescaped) or piece[0][0] == "$":
                known = Known.NOTHING
            value = re.sub(r'\\([$`"\\])|\\\n', r"\1", value)
        elif kind == "ansi":
            # Not every shell has these quotes, and the others end them at an escaped one.
            if re.search(r"\\[^abeEfnrtv\\]", value):
                known = Known.NOTHING
            value = _ANSI_ESCAPE.sub(_ansi_character, value).partition("\0")[0]
        text += value
        bare += value if kind == "bare" else "\0"
    if bare == "~" or bare.startswith("~/"):
        text, bare = os.path.expanduser("~") + text[1:], bare[1:]
    return Word(text, max(known, _known(bare)))


def here_text(raw: str) -> str | None:
    """Returns the value of "$(cat <<'END' … END)", if every shell reads it alike."""
    if not (found := _HERE_TEXT.fullmatch(raw)):
        return None
    start, _, delimiter, text = found.groups()
    ends_early = f"\n{delimiter}" in f"\n{text}" or "\\\n" in f"{text}\n"
    # The bash of a Mac ends the substitution at a stray bracket, and expands what follows.
    exposed = _PAIRED.sub(lambda pair: pair[0][1:-1], text).partition(")")[2]
    return None if ends_early or re.search(r'[$`"]', exposed) else start + text.rstrip("\n")


def _known(bare: str) -> Known:
    # zsh replaces =name with a path.
    if re.search(r"""[$`'"\\ \t\n;&|<>()]|^~|^=[^=]|[=:]~""", bare):
        return Known.NOTHING
    braced = bare.partition("{")[2].rpartition("}")[0]
    if "," in braced or ".." in braced:
        return Known.NOTHING
    is_pattern = "*" in bare or "?" in bare or "]" in bare.partition("[")[2]
    return Known.PATTERN if is_pattern else Known.ALL


def _ansi_character(escape: re.Match[str]) -> str:
    if escape[5]:
        return _ANSI_LETTERS.get(escape[5], escape[0])
    code = int(escape[1], 8) & 0xFF if escape[1] else int(escape[escape.lastindex or 0], 16)
    return chr(code) if code < 0xD800 else "?"


def without_escapes(text: str) -> str:
    """Replaces each escaped character with a harmless one, and joins continued lines."""
    return re.sub(r"\\.", lambda pair: "" if pair[0] == "\\\n" else "_", text, flags=re.DOTALL)


def name_of(program: str) -> str:
    return program.rpartition("/")[2]


def is_assignment(text: str) -> bool:
    return bool(re.match(r"[A-Za-z_]\w*\+?=", text))
