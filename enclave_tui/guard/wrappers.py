"""Finds what a command runs in its turn: behind a wrapper, in `sh -c`, or by `find -exec`."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from enclave_tui.base import data
from enclave_tui.base.text import command_line
from enclave_tui.guard.command import Command
from enclave_tui.guard.words import Known, Word, is_assignment, name_of

# After an option that we don't know, the command could start at any of this many words.
_GUESSED_STARTS = 12
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_QUIET_SHELL_OPTIONS = re.compile(r"-[ceflnuvx]*|[-+][ceflux]*o|--(|login|noprofile|norc|posix)")
_INPUT, _FOUND = Word("…", Known.NOTHING), Word("{}", Known.NOTHING)


class Wrapping(NamedTuple):
    commands: Sequence[Command] = ()
    lines: Sequence[str] = ()
    # The wrapper does nothing but run them, so it needs no rule of its own.
    transparent: bool = False
    # Why no rule may allow the wrapper.
    doubt: str = ""


class ShellCall(NamedTuple):
    # Where its -c text or its script is among the words. With neither, it reads its input.
    line: int = 0
    script: int = 0
    # No option changes what it reads or how.
    ordinary: bool = True


def facts() -> dict[str, Any]:
    return data.load("builtin/commands")


def is_shell(program: str) -> bool:
    return name_of(program) in facts()["shells"]


def shell_call(argv: Sequence[str]) -> ShellCall:
    index, letters, ordinary = 1, "", True
    while index < len(argv) and argv[index][:1] in ("-", "+"):
        option = argv[index]
        index += 1
        ordinary &= bool(_QUIET_SHELL_OPTIONS.fullmatch(option))
        if option in ("-", "--"):
            break
        if option.startswith("--"):
            letters += "c" if option == "--command" else ""
            index += 1 if option in ("--rcfile", "--init-file") else 0
            continue
        letters += option[1:]
        for _ in range(option.count("o") + option.count("O")):
            ordinary &= argv[index : index + 1] in (["pipefail"], ["errexit"], ["nounset"])
            index += 1
    if index >= len(argv) or ("s" in letters and "c" not in letters):
        return ShellCall(ordinary=ordinary)
    return ShellCall(index, 0, ordinary) if "c" in letters else ShellCall(0, index, ordinary)


def unwrap(command: Command) -> Wrapping | None:
    # A Mac finds a program whatever its case.
    name, words = name_of(command.words[0].text).lower(), command.words
    if name in facts()["shells"]:
        return _shell(command, name)
    if name == "find":
        return Wrapping(_find_actions(words))
    if name == "enclave" and command.argv[1:2] == ["unboxexec"]:
        inner = _behind(command._replace(words=words[1:]), facts()["unboxexec"])
        return Wrapping([each._replace(guessed=True) for each in inner.commands])
    if spec := facts()["wrappers"].get(name):
        return _behind(command, spec)
    if starts := run_within(command.argv):
        return Wrapping([Command(command.text, words[i:], guessed=True) for i in starts])
    return None


def run_within(argv: list[str]) -> list[int]:
    """Returns where the command of a runner such as `uv run` or `python -m` may start."""
    name = re.sub(r"(?<=python)[\d.]+", "", name_of(argv[0]))
    for runner in ([name], [name, *argv[1:2]]):
        if " ".join(runner) in facts()["runners"]:
            return past_options(argv, len(runner))
    return []


def past_options(argv: list[str], start: int) -> list[int]:
    """Returns where the first operand may be, given that any option may take a value."""
    found = []
    for index in range(start, min(start + _GUESSED_STARTS, len(argv))):
        if not argv[index].startswith("-"):
            found.append(index)
            if index == start or not re.fullmatch(r"-[^=]+(?<!-)", argv[index - 1]):
                break
    return found


def _of(words: Sequence[Word], stdin: str = "", *, guessed: bool = False) -> Command:
    text = " ".join(w.text if w.known else command_line([w.text]) for w in words)
    return Command(text, tuple(words), stdin=stdin, guessed=guessed)


def _shell(command: Command, name: str) -> Wrapping:
    words, call = command.words, shell_call(command.argv)
    if call.script:
        return Wrapping([_of(words[call.script :], guessed=True)])
    if not call.line:
        return Wrapping(lines=[command.stdin], doubt="runs whatever it is fed")
    line = words[call.line].text
    # fish has other escapes and more options, and the C shells another syntax altogether.
    foreign = name.endswith("csh") or (name == "fish" and ("\\" in line or words[call.line + 1 :]))
    doubt = "changes how the shell reads its text" if foreign or not call.ordinary else ""
    return Wrapping(lines=[line], transparent=True, doubt=doubt)


def _find_actions(words: Sequence[Word]) -> list[Command]:
    actions: list[list[Word]] = []
    inside = False
    for word in words:
        if not inside:
            if inside := word.text in _FIND_ACTIONS:
                actions.append([])
        elif word.text == ";" or (word.text == "+" and actions[-1][-1:] == [_FOUND]):
            inside = False
        else:
            actions[-1].append(Word(word.text, Known.NOTHING) if "{}" in word.text else word)
    return [_of(action) for action in actions if action]


def _behind(command: Command, spec: dict[str, Any]) -> Wrapping:
    argv, index, doubt = command.argv, 1, spec.get("doubt", "")
    lines: list[str] = []
    operands, options_ended = spec.get("operands", 0), False
    while index < len(argv):
        word = argv[index]
        if word == "--" and not options_ended:
            options_ended = True
        elif word in spec.get("stops", ()) and not options_ended:
            return Wrapping()
        elif word[:1] == "-" and not options_ended:
            option, value, taken = _option(argv, index, spec)
            if not option:
                return _guessing(command, index, f"has an option that hides what it runs: {word}")
            if option in spec.get("lines", ()):
                lines.append(" ".join([value, *argv[index + 1 + taken :]]))
            if option in spec.get("doubtful", ()):
                doubt = doubt or f"changes what runs, or writes, with {option}"
            index += taken
        elif operands:
            operands -= 1
        elif spec.get("assignments") and (is_assignment(word) or word == "!"):
            doubt = doubt or "sets a variable"
        else:
            break
        index += 1
    rest = command.words[index:]
    if spec.get("joins") and rest:
        lines.append(" ".join(argv[index:]))
    if lines or not rest:
        return Wrapping(lines=lines, doubt=doubt)
    inner = _of([*rest, _INPUT] if spec.get("appends") else rest, command.stdin)
    return Wrapping([inner], transparent=spec.get("transparent", False), doubt=doubt)


def _option(argv: list[str], index: int, spec: dict[str, Any]) -> tuple[str, str, int]:
    """Returns the option ("" if unknown), its value, and how many more words that takes."""
    word, following = argv[index], "".join(argv[index + 1 : index + 2])
    flags, valued = spec.get("flags", ()), spec.get("valued", ())
    if word in flags or ("-N" in flags and word[1:].isdecimal()):
        return word, "", 0
    if word.startswith("--"):
        name, equals, value = word.partition("=")
        if name in valued or name in flags:
            return (name, value, 0) if equals else (name, following, 1)
        return "", "", 0
    for position, letter in enumerate(word[1:], 2):
        if f"-{letter}" in valued:
            value = word[position:]
            return (f"-{letter}", value, 0) if value else (f"-{letter}", following, 1)
        if f"-{letter}" not in flags or f"-{letter}" in spec.get("doubtful", ()):
            return "", "", 0
    return "" if word == "-" else word, "", 0


def _guessing(command: Command, index: int, doubt: str) -> Wrapping:
    words = command.words
    starts = range(index + 1, min(index + 1 + _GUESSED_STARTS, len(words)))
    return Wrapping([Command(command.text, words[i:], guessed=True) for i in starts], doubt=doubt)


def without_git_options(argv: list[str]) -> tuple[list[str], list[str]]:
    """Returns a git command with its subcommand second, and the options that came before."""
    index, options = 1, []
    while index < len(argv) and argv[index].startswith("-"):
        options.append(argv[index])
        index += 2 if argv[index] in facts()["git"]["valued"] else 1
    return [argv[0], *argv[index:]], options
