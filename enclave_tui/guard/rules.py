"""Matches commands against guard.allowed_commands and guard.denied_commands."""

import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from enclave_tui.base.text import visible
from enclave_tui.decision.decision import Decision
from enclave_tui.guard.command import Command, TooLarge
from enclave_tui.guard.parts import Part, parts_of
from enclave_tui.guard.words import Word, name_of
from enclave_tui.guard.wrappers import past_options, without_git_options
from enclave_tui.settings.settings import Settings


class CommandRule(NamedTuple):
    written: str
    # The text between its stars, with words kept apart by `_RuleList.gap`.
    pieces: list[str]
    # How many words it spells out before any star.
    named: int

    def matches(self, subject: str, gap: str) -> bool:
        first, *others = self.pieces
        if not subject.startswith(first):
            return False
        if not others:
            return subject[len(first) : len(first) + 1] in ("", gap)
        position = len(first)
        for piece in others[:-1]:
            if (found := subject.find(piece, position)) < 0:
                return False
            position = found + len(piece)
        return subject.endswith(others[-1], position)


class _RuleList:
    gap = " "

    def __init__(self, entries: Iterable[str]) -> None:
        # Those with a star in their first word are under "".
        self._by_program: dict[str, list[CommandRule]] = {}
        for written in entries:
            if words := self._spelled(_split(written)):
                pieces = self.gap.join(words).split("*")
                named = pieces[0].count(self.gap) + (len(pieces) == 1 or pieces[0][-1:] != self.gap)
                program = "" if "*" in words[0] else words[0].partition(self.gap)[0]
                self._by_program.setdefault(program, []).append(CommandRule(written, pieces, named))

    def _spelled(self, argv: list[str]) -> list[str]:
        return argv

    def about(self, program: str) -> list[CommandRule]:
        key = self._spelled([program])[0].partition(self.gap)[0]
        return self._by_program.get(key, []) + self._by_program.get("", [])

    def match(self, argv: list[str]) -> CommandRule | None:
        if not (entries := self.about(argv[0])):
            return None
        subject = self.gap.join(self._spelled(argv))
        return next((entry for entry in entries if entry.matches(subject, self.gap)), None)


class Allowed(_RuleList):
    """The allow rules. They match by word, so `npm run 'test all'` is not `npm run test`."""

    gap = "\0"


class Denied(_RuleList):
    """The deny rules. They ignore a program's folder and case, quoting and option order."""

    def __init__(self, entries: Sequence[str]) -> None:
        super().__init__(entries)
        # The entries that end in options, by the words before those.
        self._with_options: dict[tuple[str, ...], list[list[CommandRule]]] = {}
        for written in entries:
            words = self._spelled(_split(written))
            command = tuple(takewhile(lambda word: word[:1] != "-", words))
            options = words[len(command) :]
            if options and all(option[:1] == "-" for option in options):
                each = [CommandRule(written, option.split("*"), 0) for option in options]
                self._with_options.setdefault(command, []).append(each)

    def _spelled(self, argv: list[str]) -> list[str]:
        if not argv or "*" in argv[0]:
            return argv
        return [name_of(argv[0]).lower(), *argv[1:]]

    def denial(self, argv: list[str], other_names: Iterable[str] = ()) -> Decision | None:
        for name in dict.fromkeys((argv[0], *other_names)):
            for each in self._forms([name, *argv[1:]]):
                if entry := self.match(each) or self._by_options(self._spelled(each)):
                    reason = f"matches `{visible(entry.written)}` in guard.denied_commands"
                    return Decision("deny", reason)
        return None

    def _forms(self, argv: list[str]) -> Iterator[list[str]]:
        """Yields the command as it is, and without the options before its subcommand."""
        yield argv
        name = name_of(argv[0]).lower()
        if name.startswith("git-"):
            yield ["git", name.removeprefix("git-"), *argv[1:]]
        elif name == "git" and argv[1:] and argv[1][:1] == "-":
            yield without_git_options(argv)[0]
        elif name in self._by_program:
            yield from ([name, *argv[start:]] for start in past_options(argv, 1) if start > 1)

    def _by_options(self, argv: list[str]) -> CommandRule | None:
        """Matches options anywhere, so `git push --force` covers `git push origin --force`."""
        for command, entries in self._with_options.items():
            for options in entries if tuple(argv[: len(command)]) == command else ():
                if all(any(each.matches(word, "=") for word in argv) for each in options):
                    return options[0]
        return None


def _split(entry: str) -> list[str]:
    try:
        words = shlex.split(entry)
    except ValueError:
        words = entry.split()
    home = os.path.expanduser("~")
    return [home + w[1:] if w in ("~", "~*") or w.startswith("~/") else w for w in words]


@lru_cache(8)
def _compiled(allowed: tuple[str, ...], denied: tuple[str, ...], _: str) -> tuple[Allowed, Denied]:
    return Allowed(allowed), Denied(denied)


def rules_of(settings: Settings) -> tuple[Allowed, Denied]:
    allowed, denied = settings["guard.allowed_commands"], settings["guard.denied_commands"]
    return _compiled(tuple(allowed), tuple(denied), os.path.expanduser("~"))


def entry_for(argv: Sequence[str]) -> str:
    """Returns the rule for commands that start with these words, or "" if none can say so."""
    return "" if any("*" in word or word[:1] == "~" for word in argv) else shlex.join(argv)


def spellings(part: Part) -> list[list[str]]:
    """Returns a part's words as written, and with $HOME filled in."""
    argv, home = part.command.argv, os.path.expanduser("~")
    filled = [word.replace("${HOME}", home).replace("$HOME", home) for word in argv]
    return [argv] if filled == argv else [argv, filled]


def too_large(problem: TooLarge) -> Decision:
    return Decision("deny", str(problem), "split it up, or put it in a script")


def denial(settings: Settings, argv: Sequence[str]) -> Decision | None:
    """Returns the denial of a command, or of one that it wraps, if a deny rule matches."""
    if not settings["guard.denied_commands"]:
        return None
    denied = rules_of(settings)[1]
    try:
        parts = parts_of([Command("", tuple(map(Word, argv)))])
    except TooLarge as problem:
        return too_large(problem)
    found = (denied.denial(each) for part in parts for each in spellings(part) if each)
    return next(filter(None, found), None)
