"""Holds each execve of a run until it is allowed, and tells a denied one why."""

import asyncio
import contextlib
import errno
import os
import signal
import time
import traceback
from collections import deque
from collections.abc import Coroutine
from functools import cache, partial
from typing import Any

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import shortened, visible
from enclave_tui.decision.decision import Decision
from enclave_tui.decision.kinds import CommandLine
from enclave_tui.guard.ruling import Ruling
from enclave_tui.process.forks import fork_helper
from enclave_tui.process.waiting import ready
from enclave_tui.run.queue import Denied
from enclave_tui.services.commands import exec_process, exec_target
from enclave_tui.services.commands.admission import Admission, Held
from enclave_tui.services.commands.exec_listener import RESTART, Call, Listener
from enclave_tui.services.commands.exec_process import Process
from enclave_tui.services.commands.exec_target import Target
from enclave_tui.services.commands.lineage import InheritedApproval, Lineage, ProcessApproval
from enclave_tui.services.commands.service import Review
from enclave_tui.services.commands.shell_startup import ShellStartup

# The kernel tells nobody when a held caller dies or is signalled.
_WATCH_SECONDS = 0.05
_ENDING = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_STOPPING = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU, signal.SIGSTOP}
_SEARCH_SECONDS = 3
_MAX_WRITERS = 16
_UNREADABLE = Decision("ask", "the program that starts it can't be looked into")


class Holder:
    def __init__(self, review: Review, descriptor: int, *, allowed: bool = False) -> None:
        # Whether the first command has passed review, rather than being the user's own.
        self._first_is_allowed = allowed
        self._review, self._listener = review, Listener(descriptor)
        self._lineage = Lineage()
        self._shell_startup = ShellStartup(review.guard.programs, review.run.info.started)
        # The process that starts the first command. It may try several files before one runs.
        self._launcher: Process | None = None
        # A search of the PATH goes on after a refusal, and must not ask again.
        self._refused: deque[tuple[object, float]] = deque(maxlen=64)
        self._writers = asyncio.Semaphore(_MAX_WRITERS)

    async def serve(self) -> None:
        loop, finished = asyncio.get_running_loop(), asyncio.Event()

        def on_readable() -> None:
            calls = self._listener.receive()
            for call in calls:
                self._take(call)
            if not calls:
                finished.set()

        loop.add_reader(self._listener.channel, on_readable)
        try:
            await finished.wait()
        finally:
            loop.remove_reader(self._listener.channel)
            self._listener.close()

    def _take(self, call: Call) -> None:
        try:
            self._admit(call)
        except OSError as error:
            # We fail the call ourselves: the kernel might run a file that has appeared since.
            self._listener.answer(call, error.errno or errno.EPERM)
        except Exception:
            # A fault of ours must not leave this call, or those behind it, waiting for ever.
            self._listener.answer(call, errno.EPERM)
            notice = "A command could not be reviewed, so it was refused."
            self._review.run.record("notice", notice, traceback.format_exc())

    def _admit(self, call: Call) -> None:
        try:
            target = exec_target.target_of(call)
        except exec_target.Unreadable:
            return self._take_unreadable(call)
        caller = exec_process.process_of(call.thread)
        self._launcher = self._launcher or caller
        launching = caller == self._launcher
        held = Held(
            target,
            ProcessApproval() if launching else self._lineage.approval_of(caller),
            cache(partial(exec_target.variables_of, call)),
            cache(partial(exec_target.first_line, call, target)),
        )
        attempt, now = (caller.identity, caller.image, target.argv), time.monotonic()
        if any(each == attempt and now < until for each, until in self._refused):
            return self._listener.answer(call, errno.EPERM)
        admission = Admission(self._review.guard, self._shell_startup, held)
        if not admission.denial():
            if launching and self._first_is_allowed:
                approval = admission.after(admission.subject()[1](self._review.queue.grants()))
                return self._release(call, caller, target, approval)
            if given := admission.of_launch() if launching else admission.without_review():
                return self._release(call, caller, target, given)
        line, rule = admission.subject()
        ruling = rule([])
        if given := admission.unasked(ruling):
            return self._release(call, caller, target, given)

        async def review() -> None:
            try:
                await self._review.settle(rule, CommandLine(line, target.folder, "exec"))
                if exec_target.target_of(call) != target:
                    raise Denied("not run: its program changed while it waited.")
            except Denied:
                self._refused.append((attempt, time.monotonic() + _SEARCH_SECONDS))
                raise
            self._release(call, caller, target, admission.after(rule(self._review.queue.grants())))

        self._review.services.spawn(self._hold(call, caller.pid, line, review()))
        return None

    def _take_unreadable(self, call: Call) -> None:
        caller = exec_process.process_of(call.thread)
        target = Target("", "", "", [""], self._review.run.policy.workspace)
        approval = self._lineage.approval_of(caller)
        off = self._review.run.policy.settings["guard.mode"] == "off"
        if off or approval.inherited is InheritedApproval.FULL:
            return self._release(call, caller, target, approval)
        line = f"# an unknown command of process {caller.pid}"

        async def review() -> None:
            subject = CommandLine(line, target.folder, "exec")
            await self._review.settle(lambda _: Ruling(_UNREADABLE), subject, judged=False)
            self._release(call, caller, target, ProcessApproval())

        self._review.services.spawn(self._hold(call, caller.pid, line, review()))
        return None

    def _release(self, call: Call, caller: Process, target: Target, given: ProcessApproval) -> None:
        if self._listener.is_waiting(call):
            self._lineage.note(caller, target, given)
            self._listener.answer(call)

    async def _hold(
        self, call: Call, pid: int, line: str, review: Coroutine[Any, Any, None]
    ) -> None:
        reviewing, error = asyncio.create_task(review), errno.EPERM
        try:
            while not (await asyncio.wait([reviewing], timeout=_WATCH_SECONDS))[0]:
                if not self._listener.is_waiting(call):
                    return
                if pending := exec_process.pending_signals(call.thread) & (_ENDING | _STOPPING):
                    error = errno.EINTR if pending & _ENDING else RESTART
                    return
            reviewing.result()
        except EnclaveError as refusal:
            shown = visible(shortened(line, 200))
            await self._write_reason(call, pid, f"enclave: {shown}: {visible(str(refusal))}\n")
        except (OSError, exec_target.Unreadable):
            return  # The caller has gone, or its file has.
        finally:
            reviewing.cancel()
            self._listener.answer(call, error)

    async def _write_reason(self, call: Call, pid: int, text: str) -> None:
        """Writes to the caller's standard error. A helper does it, since that may block."""

        def write(_: int) -> None:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
            signal.alarm(2)
            os.write(2, text.encode())

        async with self._writers:
            with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
                stack.callback(os.close, stderr := exec_process.standard_error_of(pid))
                if self._listener.is_waiting(call):
                    stack.callback(os.close, channel := fork_helper(write, [stderr] * 3)[1])
                    await ready(channel)
