"""Sorts commands into the families that one answer can allow for a run."""

import os
import re
from collections.abc import Sequence

from enclave_tui.base import data
from enclave_tui.base.paths import MAX_PATH, is_within
from enclave_tui.guard.command import ASSIGNS, REDIRECTS, Command
from enclave_tui.guard.programs import Program
from enclave_tui.guard.words import Word, name_of

# These run the workspace's code anyway, so a program or a variable from there adds nothing.
_RUN_CODE = ("tests", "scripts")
# No program is steered by such a variable, but for zsh's `path` and its like.
_LOOP = re.compile(r"for (?!\w*path\b)[a-z]+ in ")
_PLAIN_OPTION = re.compile(r"-[a-zA-Z]+|--[a-z-]*")
# Other scripts can run a command, or write to a file that they name.
_SUBSTITUTION = re.compile(r"[\d,$]*(?:d|s([/|#,@])(?:(?:(?!\1)[^\\\n]|\\.)*\1){2}[gI\d]*)")


class Families:
    """Sorts the commands of one line, which may run in any of `folders`."""

    def __init__(self, workspace: str, folders: set[str]) -> None:
        self._workspace, self._folders = workspace, folders

    def of_redirections(self, command: Command) -> set[str] | None:
        """Returns the families that a command's redirections need, or None if none will do."""
        if not command.writes:
            return set()
        return {"edits"} if all(map(self._is_workspace_file, command.writes)) else None

    def of(self, command: Command, program: Program) -> str:
        """Returns the family of a command, apart from its redirections, or ""."""
        if not command.words:
            return "reading" if command.doubt == ASSIGNS and _LOOP.match(command.text) else ""
        name = re.sub(r"(?<=^python)[\d.]+$", "", name_of(command.argv[0]))
        family = _listed([name, *command.argv[1:3]])
        if command.words[0].known or command.doubt not in ("", ASSIGNS, REDIRECTS):
            return ""
        if family in _RUN_CODE:
            return family if any(map(self._is_inside, self._folders)) else ""
        if program.doubt or command.doubt == ASSIGNS:
            return ""
        if family == "reading":
            writes = any(word.startswith(("--out", "--ext")) for word in command.argv)
            return "" if writes else family
        if any(word.known for word in command.words):
            return ""
        if family == "git":
            is_here = bool(self._folders) and all(map(self._is_inside, self._folders))
            return family if is_here and not any(map(_is_refused, command.argv[2:])) else ""
        return family if family and self._only_edits(name, command.words[1:]) else ""

    def _only_edits(self, name: str, words: Sequence[Word]) -> bool:
        options = [word.text for word in words if word.text.startswith("-")]
        # The sed of a Mac takes an empty word after -i.
        operands = [word for word in words if word.text and not word.text.startswith("-")]
        if name == "sed":
            script = operands.pop(0).text if operands else ""
            if not _SUBSTITUTION.fullmatch(script) or {*options} - {"-i", "-E", "-r"}:
                return False
        is_plain = all(map(_PLAIN_OPTION.fullmatch, options))
        return is_plain and all(map(self._is_workspace_file, operands))

    def _is_inside(self, path: str) -> bool:
        return is_within(os.path.realpath(path), self._workspace)

    def _is_workspace_file(self, word: Word) -> bool:
        """Tells whether a word names something in the workspace, and outside any repository."""
        if word.known or not self._folders or len(word.text) >= MAX_PATH or "\0" in word.text:
            return False
        paths = [os.path.realpath(os.path.join(folder, word.text)) for folder in self._folders]
        return all(
            is_within(os.path.dirname(path), self._workspace)
            and {".git", ".jj"}.isdisjoint(path[len(self._workspace) :].lower().split("/"))
            for path in paths
        )


def _listed(start: list[str]) -> str:
    starts = {" ".join(start[:length]) for length in (1, 2, 3)}
    families = data.load("builtin/families").items()
    return next((name for name, each in families if not starts.isdisjoint(each["commands"])), "")


def _is_refused(word: str) -> bool:
    refused = data.load("builtin/families")["git"]["refused"]
    if word.startswith("--"):
        # Git takes any start of an option's name.
        return word != "--" and any(each.startswith(word.partition("=")[0]) for each in refused)
    if word.startswith("-"):
        return any(f"-{letter}" in refused for letter in word[1:])
    return word in refused
