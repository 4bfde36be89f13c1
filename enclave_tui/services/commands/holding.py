"""Holds an execve that needs review until it is allowed, and tells a denied one why."""

import asyncio
import contextlib
import errno
import os
import signal

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import shortened, visible
from enclave_tui.decision.kinds import CommandLine
from enclave_tui.process.forks import fork_helper
from enclave_tui.process.waiting import ready
from enclave_tui.run.queue import Denied
from enclave_tui.services.commands import exec_process, exec_target
from enclave_tui.services.commands.admitter import Admitter, Unsettled
from enclave_tui.services.commands.exec_listener import RESTART, Call
from enclave_tui.services.commands.lineage import ProcessApproval
from enclave_tui.services.commands.service import Review

# The kernel tells nobody when a held caller dies or is signalled.
_WATCH_SECONDS = 0.05
_ENDING = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_STOPPING = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU, signal.SIGSTOP}
_MAX_WRITERS = 16


class Holder:
    def __init__(self, review: Review, admitter: Admitter) -> None:
        self._review, self._admitter, self._listener = review, admitter, admitter.listener
        self._writers = asyncio.Semaphore(_MAX_WRITERS)

    async def serve(self) -> None:
        loop, finished = asyncio.get_running_loop(), asyncio.Event()

        def on_readable() -> None:
            calls = self._listener.receive()
            for unsettled in filter(None, map(self._admitter.take, calls)):
                self._review.services.spawn(self._hold(unsettled))
            if not calls:
                finished.set()

        loop.add_reader(self._listener.channel, on_readable)
        try:
            await finished.wait()
        finally:
            loop.remove_reader(self._listener.channel)
            self._listener.close()

    async def _settle(self, unsettled: Unsettled) -> None:
        call, caller, target, line, rule, admission = unsettled
        subject = CommandLine(line, target.folder, "exec")
        if admission is None:
            await self._review.settle(rule, subject, judged=False)
            return self._admitter.release(call, caller, target, ProcessApproval())
        try:
            await self._review.settle(rule, subject)
            if exec_target.target_of(call) != target:
                raise Denied("not run: its program changed while it waited.")
        except Denied:
            self._admitter.note_refusal(caller, target)
            raise
        given = admission.after(rule(self._review.queue.grants()))
        return self._admitter.release(call, caller, target, given)

    async def _hold(self, unsettled: Unsettled) -> None:
        call, pid, line = unsettled.call, unsettled.caller.pid, unsettled.line
        reviewing, error = asyncio.create_task(self._settle(unsettled)), errno.EPERM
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
