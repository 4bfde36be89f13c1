"""Shows untrusted text so that it can't pass for anything else."""

import os
import sys
from collections.abc import Iterable

_NAMED = {"\n": "\\n", "\r": "\\r", "\t": "\\t", "\x1b": "\\e"}
# Python counts these as printable, yet terminals draw nothing for them.
_BLANK = frozenset(
    map(
        chr,
        (
            *(0x34F, 0x115F, 0x1160, 0x17B4, 0x17B5, 0x2800, 0x3164, 0xFFA0),
            *range(0x180B, 0x1810),
            *range(0xFE00, 0xFE10),
            *range(0xE0100, 0xE01F0),
        ),
    )
)


def visible(text: str) -> str:
    """Returns one line, with control, bidirectional and invisible characters spelled out."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(c if c.isprintable() and c not in _BLANK else _spelled(c) for c in text)


def visible_lines(text: str) -> str:
    return "\n".join(map(visible, text.split("\n")))


def warn(text: str) -> None:
    """Prints one line on standard error, with invisible characters spelled out."""
    print(f"enclave: {visible(text)}", file=sys.stderr)


def shortened(text: str, limit: int) -> str:
    return f"{text[:limit]}…" if len(text) > limit else text


def _spelled(character: str) -> str:
    return _NAMED.get(character) or character.encode("unicode_escape").decode()


def quoted(word: str) -> str:
    """Quotes a word as for a shell, so that its edges show and no two words look alike."""
    if visible(word) != word:
        return "$'" + visible(word.replace("\\", "\\\\").replace("'", "\\'")) + "'"
    if word and all(c.isalnum() or c in "@%+=:,./-_" for c in word):
        return word
    return single_quoted(word)


def single_quoted(word: str) -> str:
    return "'" + word.replace("'", "'\\''") + "'"


def command_line(argv: Iterable[str]) -> str:
    return " ".join(map(quoted, argv))


def command_summary(argv: list[str]) -> str:
    """Return a command as one visible line of at most 200 characters."""
    line = command_line(word[:200] for word in argv[:100])
    return visible(line) if len(line) < 200 and len(argv) <= 100 else f"{line[:199]}…"


def short_path(path: str) -> str:
    """Returns a path for display, with ~ for the home folder."""
    home = os.path.expanduser("~")
    if path == home or path.startswith(home + "/"):
        path = "~" + path[len(home) :]
    return visible(path)


def did_you_mean(word: str, choices: Iterable[str], *, likeness: float = 0) -> str:
    import difflib

    spellings = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word[:200].casefold(), spellings, n=1, cutoff=likeness)
    return f"Did you mean {spellings[nearest[0]]}?" if nearest else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
