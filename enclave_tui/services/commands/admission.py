"""Decides whether a paused execve needs review, and what approval the new program passes on."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

from enclave_tui.agents.hook_fallback import is_own_work, models_line
from enclave_tui.agents.wiring import started_agent
from enclave_tui.base.paths import MAX_PATH, is_within
from enclave_tui.base.text import command_line
from enclave_tui.decision.decision import Decision
from enclave_tui.decision.grants import Grant
from enclave_tui.git_shim.launch import git_shim_folder
from enclave_tui.guard.command import Command
from enclave_tui.guard.ruling import OURS, READ_ONLY, WRAPS, Guard, Ruling
from enclave_tui.guard.words import Word, name_of
from enclave_tui.guard.wrappers import facts, is_shell, run_within, shell_call, unwrap
from enclave_tui.policy.agents import agent_in
from enclave_tui.services.commands.exec_target import Target
from enclave_tui.services.commands.lineage import InheritedApproval, ProcessApproval
from enclave_tui.services.commands.shell_startup import ShellStartup, steered_by

# These variables put code into a program that a rule knows only by its name.
_LOADERS = ("LD_PRELOAD", "LD_AUDIT", "LD_LIBRARY_PATH", "GCONV_PATH", "BASH_ENV", "ZDOTDIR")
_PYTHON_LOADERS = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONPYCACHEPREFIX")
_ENV_SCRIPT = re.compile(rb"#!\s*\S*/env\s")


class Held(NamedTuple):
    target: Target
    # The approval of the program that calls.
    caller: ProcessApproval
    # These two read from the caller, so they are called only when needed.
    variables: Callable[[], dict[str, str]]
    first_line: Callable[[], bytes]


class Admission:
    """Decides whether one paused execve needs review."""

    def __init__(self, guard: Guard, shell_startup: ShellStartup, held: Held) -> None:
        self._guard, self._shell_startup, self._held = guard, shell_startup, held
        self._target = target = held.target
        # The file says what runs. argv[0] is the caller's to choose.
        self._argv = [target.path, *target.argv[1:]]
        self._is_shell = is_shell(target.path) or is_shell(target.real)
        self._is_launcher = guard.programs.is_launcher(target.path)
        self._models_line = models_line(held.caller.agent, self._argv)
        self._is_off = guard.policy.settings["guard.mode"] == "off"

    def denial(self) -> Decision | None:
        """Matches the program against the deny rules. What it wraps makes a call of its own."""
        target, guard = self._target, self._guard
        is_our_python = self._held.caller.is_launcher and target.path == sys.executable
        if is_our_python or self._is_launcher or not guard.policy.settings["guard.denied_commands"]:
            return None
        denial = guard.denied.denial(self._argv, (target.real, target.argv[0] or target.path))
        # `python -m` and busybox run a command without another call.
        for index in run_within(self._argv):
            denial = denial or guard.denied.denial(self._argv[index:])
        # The kernel starts a script's interpreter without another call.
        if not denial and (start := self._held.first_line()).startswith(b"#!"):
            interpreter = os.fsdecode(start[2:]).split(maxsplit=1)
            return guard.denied.denial([*interpreter, target.written, *target.argv[1:]])
        return denial

    def of_launch(self) -> ProcessApproval:
        """Approves the command that the user launched, and the one that it merely wraps."""
        wrapping = unwrap(Command("", tuple(map(Word, self._argv))))
        wrapped: Sequence[str] = ()
        if _ENV_SCRIPT.match(self._held.first_line()):
            wrapped = [self._target.written, *self._argv[1:]]
        elif wrapping and wrapping.transparent and wrapping.commands:
            wrapped = wrapping.commands[0].argv
        return self._approval(InheritedApproval.NONE)._replace(wraps=tuple(wrapped))

    def without_review(self) -> ProcessApproval | None:
        """Approves a call that follows from an allowed command, or returns None."""
        target, caller = self._target, self._held.caller
        if caller.inherited is InheritedApproval.FULL:
            return self._approval(InheritedApproval.FULL)
        tail = caller.wraps
        if tail and tuple(target.argv[-len(tail) :]) == tail:
            return self.of_launch()
        run_folder = self._guard.policy.run_folder
        # Our git is ruled on as git, so that one answer covers what it asks the real one.
        is_git = target.real == f"{git_shim_folder(run_folder)}/git"
        if is_within(target.real, f"{run_folder}/bin") and not is_git:
            return self._approval(InheritedApproval.NONE)
        if caller.inherited is InheritedApproval.SHELL_STARTUP and self._is_beyond_influence():
            return self._approval(InheritedApproval.SHELL_STARTUP)
        is_own = caller.agent and is_own_work(caller.agent, target.argv)
        if is_own and not self._guard.programs.is_changeable(target.path):
            # Its git may run more git, but not whatever a repository's config names.
            if self._is_shell:
                return ProcessApproval(InheritedApproval.FULL)
            return ProcessApproval(agent=caller.agent)
        return None

    def unasked(self, ruling: Ruling) -> ProcessApproval | None:
        """Approves a call that is not worth logging. `ruling` comes from the rules alone."""
        verdict, shell = ruling.decision.verdict, self._held.caller.shell
        if verdict == "allow" and (self._is_off or (shell and ruling.decision == READ_ONLY)):
            return self.after(ruling)
        if verdict != "ask" or not shell:
            return None
        self._shell_startup.learn(shell)
        if not (self._shell_startup.holds(self._argv) and self._is_beyond_influence()):
            return None
        # A second shell can do nothing unseen that the first can't, so long as it passes none on.
        is_text = self._is_shell and shell_call(self._argv).line
        inherited = InheritedApproval.NONE if is_text else InheritedApproval.SHELL_STARTUP
        return self._approval(inherited)

    def _is_beyond_influence(self) -> bool:
        """Tells whether nothing that a command can write decides what this program does."""
        programs, target = self._guard.programs, self._target
        scripts = [target.path]
        if self._is_shell or _is_interpreter(target.path):
            named = (os.path.join(target.folder, word) for word in target.argv[1:4])
            scripts += [path for path in named if len(path) < MAX_PATH and os.path.isfile(path)]
        if any(map(programs.is_changeable, scripts)):
            return False
        return not steered_by(programs, self._held.variables(), target.folder)

    def subject(self) -> tuple[str, Callable[[list[Grant]], Ruling]]:
        """Returns the line that a card shows, and a function that rules on it given grants."""
        guard, target = self._guard, self._target
        claimed = target.argv[0].removeprefix("-")
        program = guard.programs.at(target.path, by_name="/" not in claimed)
        program = program._replace(real=target.real)
        doubt = ""
        if name_of(claimed) not in (name_of(target.path), name_of(target.real)):
            doubt = f"calls itself {claimed}"
        elif name := self._loader():
            doubt = f"loads code through {name}"
        given = target.written if "/" in target.written else f"./{target.written}"
        shown = target.path if given.startswith(("/proc/", "/dev/")) else given
        argv = [shown if program.doubt else name_of(target.path), *target.argv[1:]]
        line = command_line(argv)
        call = shell_call(argv)
        if doubt:
            # So that no grant for the plain command covers it.
            line = f"{line}  # {doubt}"
        elif is_shell(target.path) and not program.doubt and call.ordinary and call.line:
            line = argv[-1] if call.line == len(argv) - 1 else line
        if denial := self.denial():
            return line, lambda _: Ruling(denial, argv=argv)
        if (inner := self._models_line) and not doubt and not program.doubt:
            return inner, lambda grants: guard.rule_line(inner, target.folder, grants)
        return line, lambda grants: guard.rule_words(
            argv, target.folder, grants, program=program, doubt=doubt, line=line
        )

    def _loader(self) -> str:
        programs, target = self._guard.programs, self._target
        # Unlike our launchers, the installed `enclave` heeds Python's variables.
        is_our_script = programs.is_ours(target.path) and not self._is_launcher
        names = _LOADERS + _PYTHON_LOADERS if is_our_script else _LOADERS
        return steered_by(programs, self._held.variables(), target.folder, names)

    def after(self, ruling: Ruling) -> ProcessApproval:
        """Returns an allowed command's approval. `ruling` is what the rules and grants said."""
        if self._models_line:
            # It was ruled on whole, as a hook would have had it.
            return ProcessApproval(InheritedApproval.FULL)
        own = ruling.parts[0][1] if ruling.parts else ruling.decision
        if self._is_off or own == OURS:
            return self._approval(InheritedApproval.FULL)
        every_part = all(decision.verdict == "allow" for _, decision in ruling.parts)
        if own == READ_ONLY or (own == WRAPS and every_part):
            # Whatever it starts is ruled on in its turn.
            return self._approval(InheritedApproval.NONE)
        return self._approval(InheritedApproval.FULL)

    def _approval(self, inherited: InheritedApproval) -> ProcessApproval:
        if inherited is not InheritedApproval.NONE and self._takes_commands():
            inherited = InheritedApproval.NONE
        if inherited is InheritedApproval.SHELL_STARTUP and self._obeys_the_workspace():
            inherited = InheritedApproval.NONE
        shell = name_of(self._target.path) if self._is_shell else ""
        agent = agent_in(self._argv) if inherited is InheritedApproval.NONE else ""
        return ProcessApproval(inherited, shell, agent, self._is_launcher)

    def _obeys_the_workspace(self) -> bool:
        # Without a script, an interpreter imports from the current folder.
        inline = _is_interpreter(self._argv[0]) and not {"-c", "-m", "-e"}.isdisjoint(self._argv)
        return inline or name_of(self._argv[0]) in facts()["shell_startup"]["obedient"]

    def _takes_commands(self) -> bool:
        """Tells whether the program runs what it is told later, so must pass no approval on."""
        argv, target = self._argv, self._target
        # busybox runs its own programs without another call.
        is_applet = name_of(target.path) == "busybox" and is_shell("".join(argv[1:2]))
        if self._is_shell or is_applet:
            argv = argv[1:] if is_applet else argv
            call = shell_call(argv)
            script = argv[call.script] if call.script else ""
            return not call.line and (not script or script.startswith(("/dev/", "/proc/")))
        if _is_interpreter(target.path):
            operand = next((word for word in argv[1:] if word not in ("-i", "-q", "-u")), "-")
            if operand in ("-", "/dev/stdin"):
                return True
        if not agent_in(argv):
            return False
        return started_agent(self._guard.policy, argv, self._held.variables()) == "unhooked"


def _is_interpreter(path: str) -> bool:
    return name_of(path).rstrip("0123456789.") in facts()["interpreters"]
