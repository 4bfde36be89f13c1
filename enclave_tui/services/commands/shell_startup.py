"""What a shell runs as it starts and as it draws its prompt, which nobody typed.

A command counts when a start-up file spells it out: at its top, in a prompt, or in a function that
either calls. Every new shell runs it anyway. A file that a command could have written counts for
nothing.
"""

import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from enclave_tui.base.paths import MAX_PATH
from enclave_tui.guard.command import MAX_LINE, Command, TooLarge
from enclave_tui.guard.parts import parts_of
from enclave_tui.guard.programs import Programs
from enclave_tui.guard.rules import Allowed
from enclave_tui.guard.words import is_assignment, name_of, read_word
from enclave_tui.guard.wrappers import facts
from enclave_tui.policy.rules import Access
from enclave_tui.policy.shells import zsh_folder

_MAX_FILES = 200
_MAX_VALUE = 8192
_FUNCTION = re.compile(r"(?ms)^(?:function\b|[\w:.-]+ *\(\))[^\n}]*\n.*?^(?:\}|end)")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^{}]*))?\})")


class ShellStartup:
    def __init__(self, programs: Programs, since: float) -> None:
        self._programs, self._since = programs, since
        self._shells: set[str] = set()
        self._read: set[str] = set()
        self._functions: dict[str, list[Command]] = {}
        self._variables = dict(programs.policy.environment)
        if self._variables.get("ZDOTDIR") == zsh_folder():
            # Our files run no program, only the user's files.
            del self._variables["ZDOTDIR"]
        self._commands: set[tuple[str, ...]] = set()

    @cached_property
    def _helpers(self) -> Allowed:
        return Allowed(facts()["shell_startup"]["helpers"])

    def learn(self, shell: str) -> None:
        """Reads that shell's start-up files, once."""
        if shell in self._shells:
            return
        self._shells.add(shell)
        known = facts()["shell_startup"]
        for pattern in known.get(shell, known["sh"]):
            self._read_files(os.path.expanduser(self._filled(pattern)))
        lines = [self._variables.get("PROMPT_COMMAND", ""), *known["prompt_functions"]]
        for name in ("PS1", "PROMPT", "RPROMPT"):
            lines += re.findall(r"\$\(([^()]*)\)", self._variables.get(name, ""))
        self._note_all(_commands("\n".join(lines)))

    def holds(self, argv: list[str]) -> bool:
        named = [name_of(argv[0]), *argv[1:]]
        if tuple(named) in self._commands or self._helpers.match(named):
            return True
        home = os.path.expanduser("~/")
        short = ["~/" + w.removeprefix(home) if w.startswith(home) else w for w in named]
        line = " ".join(short) if " " not in "".join(short) else ""
        return any(re.fullmatch(each, line) for each in facts()["shell_startup"]["housekeeping"])

    def _read_files(self, pattern: str) -> None:
        for path in sorted(glob.glob(pattern)) if pattern.startswith("/") else ():
            if path not in self._read and len(self._read) < _MAX_FILES:
                self._read.add(path)
                self._note_all(_commands(self._trusted_text(path)))

    def _note_all(self, commands: Iterable[Command]) -> None:
        for command in commands:
            if command.function:
                self._functions.setdefault(command.function, []).append(command)
                continue
            self._note(command)
            # One level only: a function that calls others may do many things on request.
            if len(command.words) == 1:
                for inner in self._functions.pop(command.words[0].text, ()):
                    self._note(inner)

    def _trusted_text(self, path: str) -> str:
        programs = self._programs
        try:
            status = os.stat(path)
            if (
                not stat.S_ISREG(status.st_mode)
                or max(status.st_ctime, os.lstat(path).st_ctime) > self._since
                or programs.policy.access(os.path.realpath(path)) is Access.HIDDEN
                or programs.is_changeable(path)
            ):
                return ""
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                return file.read(MAX_LINE)
        except OSError:
            return ""

    def _note(self, command: Command) -> None:
        argv = [self._filled(word) for word in command.argv]
        assigned = argv[1:] if argv[:1] == ["export"] else [] if argv else [command.text]
        for assignment in filter(is_assignment, assigned):
            name, _, value = assignment.partition("=")
            value = os.path.expanduser(value) if argv else self._filled(read_word(value).text)
            self._variables[name] = value
        if argv[:1] in (["."], ["source"]) and argv[1:]:
            self._read_files(argv[1])
        elif argv:
            self._commands.add((name_of(argv[0]), *argv[1:]))

    def _filled(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            name = found[1] or found[2]
            return self._variables.get(name) or (self._filled(found[3]) if found[3] else found[0])

        return _VARIABLE.sub(value, text)[:MAX_PATH]


def _commands(text: str) -> Iterator[Command]:
    from enclave_tui.guard.syntax import commands_in
    from enclave_tui.guard.tree import syntax_tree

    # The parser knows neither fish nor all of zsh. There, indenting marks what may be a function.
    tree = syntax_tree(text)
    whole = tree and not tree.has_error and not re.search(r"(?m)^end\b", text)
    lines = [] if whole else re.findall(r"(?m)^[^\s#].*", _FUNCTION.sub("", text))
    for piece in [text] if whole else lines:
        try:
            found = [each for each in commands_in(piece) if each.argv[:1] != ["trap"]]
            wrapped = [(each.function, part) for each in found for part in parts_of([each])]
        except TooLarge:
            continue
        for function, (command, *_) in wrapped:
            if not command.guessed:
                yield command._replace(function=function)


def steered_by(
    programs: Programs, variables: Mapping[str, str], folder: str, names: tuple[str, ...] = ()
) -> str:
    """Returns a variable, among `names` if given, that now names a place a command can write."""
    launched = programs.policy.environment
    for name in names or variables:
        value = variables.get(name, "")
        if (
            not value
            or value == launched.get(name)
            or name in facts()["shell_startup"]["unsteering"]
        ):
            continue
        entries = re.split("[:; ]", value[:_MAX_VALUE])
        if names and ("$" in value or len(value) > _MAX_VALUE):
            return name
        # An empty entry means the current folder. `PATH=a:$PATH` often leaves one by accident.
        if names and "" in entries and (name[:3] != "LD_" or glob.glob("*.so*", root_dir=folder)):
            entries.append(".")
        for entry in filter(None, entries):
            path = os.path.join(folder, entry)
            if (entry[0] == "/" or os.path.lexists(path)) and programs.is_changeable(path):
                return name
    return ""
