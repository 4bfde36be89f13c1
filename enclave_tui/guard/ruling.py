"""Rules on a line, part by part: deny rules, then grants, then allow rules."""

import os
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from enclave_tui.base.paths import same_path
from enclave_tui.base.text import command_line, shortened, visible
from enclave_tui.decision.decision import Decision, by_grant, decide
from enclave_tui.decision.family import CommandFamilies
from enclave_tui.decision.grants import Grant, of_kind
from enclave_tui.decision.kinds import CommandLine
from enclave_tui.guard import read_only_commands
from enclave_tui.guard.command import REDIRECTS, Command, TooLarge
from enclave_tui.guard.families import Families
from enclave_tui.guard.parts import Part, parts_of
from enclave_tui.guard.places import folders_of, steers_git
from enclave_tui.guard.programs import Program, Programs
from enclave_tui.guard.rules import CommandRule, rules_of, spellings, too_large
from enclave_tui.guard.words import Known, Word, name_of
from enclave_tui.guard.wrappers import facts, is_shell, without_git_options
from enclave_tui.policy.policy import Policy

READ_ONLY = Decision("allow", "only reads")
WRAPS = Decision("allow", "only runs what follows")
OURS = Decision("allow", "is enclave's own, and asks for itself")
_OFF = Decision("allow", 'guard.mode = "off", and no deny rule matches')
_NO_RULE = Decision("ask", "matches no rule", "add it to guard.allowed_commands")
_STEERED = "its repository may name a program for git to run"
_MAX_SHOWN = 300
_MAX_REPOSITORIES = 64


class Ruling(NamedTuple):
    decision: Decision
    # The text of each part, safe to show, and what was decided about it.
    parts: Sequence[tuple[str, Decision]] = ()
    # Of a line that is one plain command.
    argv: list[str] | None = None
    # The families whose grant would allow the line, if any would.
    families: Sequence[str] = ()


class _Cover(NamedTuple):
    """A grant or an allow rule, and how many of a command's words it spells out."""

    decision: Decision
    named: int


class Guard:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.programs = Programs(policy)
        self.allowed, self.denied = rules_of(policy.settings)

    def under(self, policy: Policy) -> "Guard":
        """Returns the guard for a run's latest Policy, which says what programs it can write."""
        return self if policy is self.policy else Guard(policy)

    def rule_line(self, line: str, folder: str, grants: Iterable[Grant] = ()) -> Ruling:
        from enclave_tui.guard.syntax import commands_in

        try:
            return _Line(self, parts_of(commands_in(line)), line, folder, grants).rule()
        except TooLarge as problem:
            return Ruling(too_large(problem))

    def rule_words(
        self,
        argv: list[str],
        folder: str,
        grants: Iterable[Grant] = (),
        *,
        program: Program | None = None,
        doubt: str = "",
        line: str = "",
    ) -> Ruling:
        """Rule on words that no shell reads. `program` is the file that a held call runs."""
        command = Command(command_line(argv), tuple(map(Word, argv)), doubt)
        try:
            parts = parts_of([command])
        except TooLarge as problem:
            return Ruling(too_large(problem))
        return _Line(self, parts, line or command.text, folder, grants, program).rule()


class _Line:
    def __init__(
        self,
        guard: Guard,
        parts: list[Part],
        line: str,
        folder: str,
        grants: Iterable[Grant],
        held: Program | None = None,
    ) -> None:
        self._guard, self._parts, self._held, self._folder = guard, parts, held, folder
        grants = list(grants)
        self._family_grants = {
            name: grant for grant, each in of_kind(grants, CommandFamilies) for name in each.names
        }
        here = [
            (g, each) for g, each in of_kind(grants, CommandLine) if same_path(each.dir, folder)
        ]
        self._whole = next((g for g, each in here if not g.prefix and each.line == line), None)
        loops = "done" in line and ("while" in line or "until" in line)
        self._folders = folders_of((part.command for part in parts), folder, loops=loops)
        # After a cd, neither a grant's folder nor a relative path means what it did.
        returns = any(part.command.argv in (["cd", "-"], ["popd"]) for part in parts)
        self._moves = returns or self._folders != {folder}
        self._grants = [] if self._moves else here
        self._programs: dict[tuple[str, bool], Program] = {}
        self._steered: dict[tuple[str, ...], bool] = {}

    def rule(self) -> Ruling:
        ruled: list[tuple[str, Decision]] = []
        passed: _Cover | None = None
        lacking: list[set[str]] = []
        for index, part in enumerate(self._parts):
            command = part.command
            program = self._held if self._held and index == 0 else self._program(command)
            cover = self._cover(command, program, passed)
            # `sudo apt update` allows the `apt update` in it. A bare `sudo` allows nothing more.
            start = self._start_of_wrapped(index)
            passed = None
            if cover and 0 < start < cover.named:
                passed = cover._replace(named=cover.named - start)
            decision = self._decide(
                part._replace(transparent=part.transparent and not passed), program, cover
            )
            if decision.verdict == "ask":
                needed = self._families(part, program, cover)
                if needed and needed <= self._family_grants.keys():
                    decision = by_grant(self._family_grants[min(needed)])
                else:
                    lacking.append(needed - self._family_grants.keys())
            if not command.guessed or decision.verdict == "deny":
                ruled.append((visible(shortened(command.text, _MAX_SHOWN)), decision))
        denied, undecided = (_first(ruled, verdict) for verdict in ("deny", "ask"))
        decision = decide(denied, self._whole, None, undecided or _all_allowed(ruled))
        only_wraps = bool(self._held) and ruled[0][1] == WRAPS
        families = sorted(set().union(*lacking)) if all(lacking) else []
        return Ruling(decision, ruled, _plain_words(self._parts, only_wraps), families)

    def _families(self, part: Part, program: Program, cover: _Cover | None) -> set[str]:
        """Return the families that together would allow a part that asks, or else none."""
        guard, command = self._guard, part.command
        name = name_of("".join(command.argv[:1]))
        # Only a sandbox bounds what a family can do, and an expansion could evade a deny rule.
        evades = any(word.known for word in command.words) and guard.denied.about(name)
        families = Families(guard.policy.workspace, self._folders)
        writes = families.of_redirections(command)
        if not guard.policy.sandboxed or evades or writes is None:
            return set()
        if command.doubt == REDIRECTS and command.words:
            plain = part._replace(command=command._replace(doubt=""))
            if not part.transparent and self._decide(plain, program, cover).verdict == "allow":
                return writes
        family = families.of(command, program)
        if not family or (name == "git" and self._git_is_steered(command.argv)):
            return set()
        return {family, *writes}

    def _program(self, command: Command) -> Program:
        if not command.words or command.guessed:
            return Program()
        name, in_shell = key = command.words[0].text, command.in_shell
        if key not in self._programs:
            folders = self._folders or {self._folder}
            self._programs[key] = self._guard.programs.named(name, folders, in_shell=in_shell)
        return self._programs[key]

    def _start_of_wrapped(self, index: int) -> int:
        """Return where the next part starts among this one's words if it ends them, or else 0."""
        part, *following = self._parts[index : index + 2]
        if not following or following[0].wrapper != index:
            return 0
        words, wrapped = part.command.words, following[0].command.words
        start = len(words) - len(wrapped)
        return start if wrapped and words[start:] == wrapped else 0

    def _cover(self, command: Command, program: Program, passed: _Cover | None) -> _Cover | None:
        """Return the grant or rule that covers a command and names the most of its words."""
        if not command.words or command.guessed:
            return None
        covers = [
            _Cover(by_grant(grant), len(granted.argv))
            for grant, granted in self._grants
            if granted.argv and _covers(granted.argv, command, prefix=grant.prefix)
        ]
        if entry := self._entry(command, program):
            reason = f"matches `{visible(entry.written)}` in guard.allowed_commands"
            covers.append(_Cover(Decision("allow", reason), entry.named))
        is_impostor = program.doubt and "/" not in command.argv[0]
        if passed and not (is_impostor and passed.decision.by == "rule"):
            covers.append(passed)
        return max(covers, key=lambda cover: cover.named, default=None)

    def _entry(self, command: Command, program: Program) -> CommandRule | None:
        argv = command.argv
        names = [] if program.doubt else [name_of(argv[0])]
        if program.path and (argv[0][:1] == "/" or "/" not in argv[0] or not self._moves):
            names += _path_spellings(program.path, self._guard.policy.workspace)
        matches = (self._guard.allowed.match([name, *argv[1:]]) for name in filter(None, names))
        return next(filter(None, matches), None)

    def _decide(self, part: Part, program: Program, cover: _Cover | None) -> Decision:
        guard, command, argv = self._guard, part.command, part.command.argv
        aliases = [program.real] if program.real else []
        denials = (guard.denied.denial(each, aliases) for each in spellings(part) if each)
        denied = next(filter(None, denials), None)
        if denied or command.guessed or guard.policy.settings["guard.mode"] == "off":
            return denied or _OFF
        if command.doubt:
            return Decision("ask", visible(command.doubt[:_MAX_SHOWN]))
        name, built_in = name_of(argv[0]), self._built_in(part, program)
        steered = built_in == READ_ONLY and name == "git" and self._git_is_steered(argv)
        reason = _STEERED if steered else program.doubt
        known = max(word.known for word in command.words)
        # A file's name could be what a deny rule is about.
        reads_files = known is Known.PATTERN and not guard.denied.about(name) and not reason
        if known and not (reads_files and built_in == READ_ONLY):
            return Decision("ask", "holds an expansion")
        if built_in and not reason:
            return built_in
        if cover:
            return cover.decision
        if steered:
            return _NO_RULE._replace(reason=reason)
        if reason and (built_in or guard.allowed.match([name, *argv[1:]])):
            return Decision("ask", reason, "add it by its path to guard.allowed_commands")
        return _NO_RULE

    def _built_in(self, part: Part, program: Program) -> Decision | None:
        argv = part.command.argv
        if self._guard.programs.is_ours(program.path):
            is_ours = name_of(argv[0]) != "enclave" or "".join(argv[1:2]) in facts()["ours"]
            return OURS if is_ours or (argv[1:2] == ["hook"] and len(argv) == 3) else None
        if part.transparent:
            return WRAPS
        return READ_ONLY if read_only_commands.is_read_only(part.command.words) else None

    def _git_is_steered(self, argv: list[str]) -> bool:
        if self._held:
            return False  # Whatever it starts is held in its turn.
        before = argv[: len(argv) - len(without_git_options(argv)[0]) + 1]
        steps = tuple(value for option, value in pairwise(before) if option == "-C")
        if steps not in self._steered and len(self._steered) < _MAX_REPOSITORIES:
            folders = [os.path.join(folder, *steps) for folder in self._folders]
            self._steered[steps] = not folders or steers_git(self._guard.programs, folders)
        return self._steered.get(steps, True)


def _path_spellings(path: str, workspace: str) -> list[str]:
    if ".." in path.split("/"):
        return []
    path = os.path.normpath(path)
    relative = path.removeprefix(f"{workspace}/")
    if relative == path:
        return [path]
    return [path, f"./{relative}", relative if "/" in relative else ""]


def _covers(granted: list[str], command: Command, *, prefix: bool) -> bool:
    argv = command.argv
    if prefix:
        return granted == argv[: len(granted)]
    # The card for `psql shop` showed nothing of what a pipe would feed it.
    return granted == argv and not command.fed


def _first(ruled: list[tuple[str, Decision]], verdict: str) -> Decision | None:
    for text, decision in ruled:
        if decision.verdict == verdict:
            which = f"{shortened(text, 80)}: " if len(ruled) > 1 else ""
            return decision._replace(reason=which + decision.reason)
    return None


def _all_allowed(ruled: list[tuple[str, Decision]]) -> Decision:
    decisions = list(dict.fromkeys(decision for _, decision in ruled if decision != WRAPS))
    if len(decisions) == 1:
        return decisions[0]
    by = "grant" if any(decision.by == "grant" for decision in decisions) else "rule"
    return Decision("allow", "every part is allowed" if decisions else "runs nothing", by=by)


def _plain_words(parts: list[Part], only_wraps: bool) -> list[str] | None:
    """Returns the words of a line that is one command, or of the one that a held `sh -c` runs.

    A card shows these in place of the line, so they must say all that the line does.
    """
    level = 0 if only_wraps and is_shell(parts[0].command.argv[0]) else None
    commands = [p.command for p in parts if p.wrapper == level and not p.command.quotes]
    if len(commands) != 1 or commands[0].doubt or commands[0].fed:
        return None
    return None if any(word.known for word in commands[0].words) else commands[0].argv
