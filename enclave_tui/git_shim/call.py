"""One call of git: its words, and ways to ask the real git about its repository."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import pairwise

_GLOBAL_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")


class Words:
    """A subcommand's arguments. `valued` lists the options that take a value."""

    def __init__(self, arguments: Iterable[str], valued: str = "") -> None:
        self.options: dict[str, str] = {}
        self.operands: list[str] = []
        # What follows `--`, if that is there.
        self.paths: list[str] | None = None
        words, takes_value = iter(arguments), valued.split()
        for word in words:
            if word == "--":
                self.paths = list(words)
            elif word.startswith("--"):
                name, equals, value = word.partition("=")
                self.options[name] = (
                    next(words, "") if name in takes_value and not equals else value
                )
            elif word.startswith("-") and word != "-":
                for end, letter in enumerate(word[1:], 2):
                    self.options[f"-{letter}"] = ""
                    if f"-{letter}" in takes_value:
                        self.options[f"-{letter}"] = word[end:] or next(words, "")
                        break
            else:
                self.operands.append(word)

    def has(self, names: str) -> bool:
        return any(name in self.options for name in names.split())

    def value(self, names: str) -> str:
        return next((self.options[name] for name in names.split() if name in self.options), "")


class Call:
    def __init__(self, git: str, words: list[str]) -> None:
        at = 0
        while at < len(words) and words[at].startswith("-"):
            at += 2 if words[at] in _GLOBAL_WITH_VALUE else 1
        self.start = [git, *words[:at]]
        self.subcommand, *self.arguments = words[at:] or [""]
        self.folder = "."
        # Whether it checks submodules out too, so that one at another commit counts as changed.
        self.recurses = False
        for option, value in pairwise(words[:at]):
            self.folder = os.path.join(self.folder, value) if option == "-C" else self.folder

    @property
    def argv(self) -> list[str]:
        return [*self.start, *filter(None, [self.subcommand]), *self.arguments]

    def run(self, variables: Mapping[str, str] = {}) -> int:
        return subprocess.call(self.argv, env={**os.environ, **variables}, close_fds=False)

    def ask(self, *words: str, stdin: bytes = b"") -> str:
        """Returns what git prints for other words, or "" if it fails."""
        done = subprocess.run([*self.start, *words], input=stdin, capture_output=True)
        return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def names(self, subcommand: str, *words: str) -> set[str]:
        return set(self.ask(subcommand, "-z", *words).split("\0")) - {""}

    def commit(self, name: str) -> str:
        name = "@{-1}" if name == "-" else name
        return self.ask("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")

    @cached_property
    def top(self) -> str:
        return self.ask("rev-parse", "--show-toplevel")

    def git_path(self, *words: str) -> str:
        path = self.ask("rev-parse", *words)
        return path and os.path.normpath(os.path.join(os.path.realpath(self.folder), path))
