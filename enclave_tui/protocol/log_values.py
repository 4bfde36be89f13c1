"""Leaves the values of variables, which are often keys, out of what is logged."""

import re
from typing import Any

LEFT_OUT = "…"
# Not the tail of an option, a setting's name or a path.
_ASSIGNMENT = re.compile(r"(?:(?<![\w./-])|(?<=\s-[eD])|(?<=\\[nt]))[A-Za-z_]\w{0,255}\+?=(?!=)")
_PIECE = re.compile(
    r"""\$'(?:\\.|[^'\\])*'?|'[^']*'?|"(?:\\.|[^"\\])*"?|\\.|[^\s;&|<>)'"\\]+""", re.S
)
# Quotes inside quotes, as in sh -c "A=\"b c\"".
_NESTED = re.compile(r"""('\\''|'"'"'|\\["']).*?(?:\1|\Z)""", re.S)
_LAST_QUOTE = re.compile(r"""['"](?![^\s;&|)])""")
# Before a word that is one assignment, spaces and all. Any other may be a script: ssh h 'A=b cmd'.
_SETTER = re.compile(
    r"(?<![\w.-])(?:(?:env|declare|local|readonly|sudo|--env|--build-arg)(?: -[irx-])?"
    r"|(?:export|make)(?: [^;&|\n]*)?|(?:docker|podman|unboxexec)(?: [^;&|\n]*)? -e) \Z"
)
_SETTER_REACH = 200
# These join their words and have a shell read them again.
_REREADER = re.compile(r"(?<![\w.-])(?:ssh|eval|watch) ")
_UP_TO_A_COMMAND = re.compile(r"(?:\\.|[^\\$`]|\$(?!\())*", re.S)
# These name files, in which = means nothing.
_PATHS = frozenset(("path", "dir", "program", "target", "proposal"))


def line_without_values(line: str) -> str:
    """Removes the values of variables from a shell line, or a sentence that quotes one."""
    pieces, done, is_set = [], 0, False
    reread_from = _reread_from(line)
    while found := _ASSIGNMENT.search(line, done):
        pieces.append(line[done : found.end()])
        gap = line[done : found.start()].removesuffix("$'").removesuffix("'").removesuffix('"')
        start = done + len(gap)
        is_set = start < reread_from and ((is_set and gap == " ") or _follows_setter(line, start))
        done, closing = _end_of_value(line, found, start if is_set else found.start())
        pieces.append(LEFT_OUT + closing if done > found.end() + len(closing) else closing)
    return "".join(pieces) + line[done:]


def _reread_from(line: str) -> int:
    found = _REREADER.search(line)
    return found.start() if found else len(line)


def _follows_setter(line: str, start: int) -> bool:
    return bool(_SETTER.search(line, max(0, start - _SETTER_REACH), start))


def _end_of_value(line: str, name: re.Match[str], word_start: int) -> tuple[int, str]:
    """Returns where a value ends, and the closing quote that must stay."""
    end, closing = name.end(), ""
    if line.startswith('"$(', end):
        return end, ""
    if word_start < name.start():
        # The whole word is quoted, as in env 'NAME=two words'.
        end, closing = word_start, line[name.start() - 1]
    elif nested := _NESTED.match(line, end):
        end = nested.end()
    while piece := _PIECE.match(line, end):
        # What follows a quoted text that merely holds an assignment is no part of the value.
        may_close = not closing and _LAST_QUOTE.match(line, end)
        if may_close and line.count(line[end], 0, name.start()) % 2:
            break
        plain = _UP_TO_A_COMMAND.match(line, end, piece.end())
        if plain and plain.end() < piece.end() and not piece[0].startswith(("'", "$'")):
            return plain.end(), ""  # A command, which the log is there to show.
        end = piece.end()
    return end, closing


def words_without_values(argv: list[str]) -> list[str]:
    line, words, start, is_set = " ".join(argv), [], 0, False
    reread_from = _reread_from(line)
    for word in argv:
        name = _ASSIGNMENT.match(word)
        is_set = bool(name) and start < reread_from and (is_set or _follows_setter(line, start))
        if name and is_set and name.end() < len(word):
            words.append(name.group() + LEFT_OUT)
        else:
            words.append(line_without_values(word))
        start += len(word) + 1
    return words


def data_without_values(data: dict[str, Any]) -> dict[str, Any]:
    return {key: _without_values(key, value) for key, value in data.items()}


def _without_values(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return dict.fromkeys(value, "") if key == "env" else data_without_values(value)
    if isinstance(value, list | tuple):
        if key in ("argv", "command") and all(isinstance(word, str) for word in value):
            return words_without_values(list(value))
        return [_without_values(key, each) for each in value]
    if isinstance(value, str) and key not in _PATHS:
        return line_without_values(value)
    return value
