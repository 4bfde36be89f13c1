"""Answers each held execve that needs no review. It works without an event loop."""

import errno
import time
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from enclave_tui.decision.decision import Decision
from enclave_tui.decision.grants import Grant
from enclave_tui.guard.ruling import Guard, Ruling
from enclave_tui.run.supervisor import Run
from enclave_tui.services.commands import exec_process, exec_target
from enclave_tui.services.commands.admission import Admission, Held
from enclave_tui.services.commands.exec_listener import Call, Listener
from enclave_tui.services.commands.exec_process import Process
from enclave_tui.services.commands.exec_target import Target
from enclave_tui.services.commands.lineage import InheritedApproval, Lineage, ProcessApproval
from enclave_tui.services.commands.shell_startup import ShellStartup

_SEARCH_SECONDS = 3
_UNREADABLE = Ruling(Decision("ask", "the program that starts it can't be looked into"))


class Unsettled(NamedTuple):
    """A call that the rules alone don't allow."""

    call: Call
    caller: Process
    target: Target
    line: str
    rule: Callable[[list[Grant]], Ruling]
    # This is None when the caller's memory can't be read, so that the command is unknown.
    admission: Admission | None


class Admitter:
    def __init__(self, run: Run, descriptor: int, grants: list[Grant] | None = None) -> None:
        """With `grants`, the first command has passed review. Otherwise it is the user's own."""
        self._run, self._first_grants = run, grants
        self.listener = Listener(descriptor)
        self._guard = Guard(run.policy)
        self._lineage = Lineage()
        self._shell_startup = ShellStartup(self._guard.programs, run.info.started)
        # The process that starts the first command. It may try several files before one runs.
        self._launcher: Process | None = None
        # A search of the PATH goes on after a refusal, and must not ask again.
        self._refused: deque[tuple[object, float]] = deque(maxlen=64)

    def take(self, call: Call) -> Unsettled | None:
        """Answers the call, or returns it for review."""
        try:
            return self._admit(call)
        except OSError as error:
            # We fail the call ourselves: the kernel might run a file that has appeared since.
            self.listener.answer(call, error.errno or errno.EPERM)
        except Exception:
            import traceback

            # A fault of ours must not leave this call, or those behind it, waiting for ever.
            self.listener.answer(call, errno.EPERM)
            notice = "A command could not be reviewed, so it was refused."
            self._run.record("notice", notice, traceback.format_exc())
        return None

    def release(self, call: Call, caller: Process, target: Target, given: ProcessApproval) -> None:
        if self.listener.is_waiting(call):
            self._lineage.note(caller, target, given)
            self.listener.answer(call)

    def note_refusal(self, caller: Process, target: Target) -> None:
        self._refused.append((_attempt(caller, target), time.monotonic() + _SEARCH_SECONDS))

    def _admit(self, call: Call) -> Unsettled | None:
        try:
            target = exec_target.target_of(call)
        except exec_target.Unreadable:
            return self._admit_unreadable(call)
        caller = exec_process.process_of(call.thread)
        self._launcher = self._launcher or caller
        launching = caller == self._launcher
        held = Held(
            target,
            ProcessApproval() if launching else self._lineage.approval_of(caller),
            cache(partial(exec_target.variables_of, call)),
            cache(partial(exec_target.first_line, call, target)),
        )
        attempt, now = _attempt(caller, target), time.monotonic()
        if any(each == attempt and now < until for each, until in self._refused):
            self.listener.answer(call, errno.EPERM)
            return None
        self._guard = self._guard.under(self._run.policy)
        admission = Admission(self._guard, self._shell_startup, held)
        given = None if admission.denial() else self._without_ruling(admission, launching)
        if not given:
            line, rule = admission.subject()
            if not (given := admission.unasked(rule([]))):
                return Unsettled(call, caller, target, line, rule, admission)
        self.release(call, caller, target, given)
        return None

    def _without_ruling(self, admission: Admission, launching: bool) -> ProcessApproval | None:
        if not launching:
            return admission.without_review()
        if self._first_grants is None:
            return admission.of_launch()
        return admission.after(admission.subject()[1](self._first_grants))

    def _admit_unreadable(self, call: Call) -> Unsettled | None:
        caller, policy = exec_process.process_of(call.thread), self._run.policy
        target = Target("", "", "", [""], policy.workspace)
        approval = self._lineage.approval_of(caller)
        if policy.settings["guard.mode"] == "off" or approval.inherited is InheritedApproval.FULL:
            self.release(call, caller, target, approval)
            return None
        line = f"# an unknown command of process {caller.pid}"
        return Unsettled(call, caller, target, line, lambda _: _UNREADABLE, None)


def _attempt(caller: Process, target: Target) -> object:
    return caller.identity, caller.image, target.argv
