"""Forks the run's helpers. A run has no threads, so it may do that at any time."""

import gc
import os
from collections.abc import Callable, Sequence

from enclave_tui.base.fast_imports import signal, socket
from enclave_tui.base.system import SYSTEM
from enclave_tui.process.reaper import run_reaper

# The helpers that may still be alive.
_helpers: set[int] = set()


def channel_pair() -> tuple[int, int]:
    ours, theirs = socket.socketpair()
    return ours.detach(), theirs.detach()


def fork_helper(main: Callable[[int], object], stdio: Sequence[int] | None) -> tuple[int, int]:
    """Runs `main(channel)` in a process group of its own. Returns its pid and our end.

    Given `stdio`, it gets those three and a session of its own. Otherwise it keeps our terminal
    and what we inherited.
    """
    ours, theirs = channel_pair()
    # Whatever ends the run, the helper must live to clean up.
    mask = signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals())
    try:
        pid = os.fork()
        if pid == 0:
            try:
                signal.set_wakeup_fd(-1)
                main(_detach(theirs, stdio))
            finally:
                os._exit(0)
    except OSError:
        os.close(ours)
        raise
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        os.close(theirs)
    _helpers.add(pid)
    return pid, ours


def continue_helpers(*others: int | None) -> None:
    """Continues any helper that something has stopped, or the run would wait for it for ever."""
    for pid in (*_helpers, *filter(None, others)):
        try:
            os.kill(pid, signal.SIGCONT)
        except OSError:
            _helpers.discard(pid)


def fork_quiet_helper(main: Callable[[int], object]) -> int:
    """Forks a helper whose standard streams are /dev/null. Returns our end of its channel."""
    with open(os.devnull, "r+b") as nothing:
        return fork_helper(main, [nothing.fileno()] * 3)[1]


def _detach(channel: int, stdio: Sequence[int] | None) -> int:
    # The run's objects must not close descriptors whose numbers we have reused.
    gc.freeze()
    gc.enable()
    if stdio is None:
        os.setpgid(0, 0)
    else:
        os.setsid()
        for number, descriptor in enumerate(stdio):
            os.dup2(descriptor, number)
    for descriptor in map(int, os.listdir("/dev/fd")):
        try:
            inherited = stdio is None and os.get_inheritable(descriptor)
            if descriptor > 2 and descriptor != channel and not inherited:
                os.close(descriptor)
        except OSError:
            continue  # That was the listing's own descriptor.
    # select() takes only low numbers.
    low = os.dup(channel)
    os.close(channel)
    return low


def fork_reaper(stdio: Sequence[int] | None = None) -> tuple[int, int]:
    def main(channel: int) -> None:
        adopt_orphans()
        run_reaper(channel)

    return fork_helper(main, stdio)


def adopt_orphans() -> None:
    """Keeps every descendant below this process, where the system can."""
    if SYSTEM == "linux":
        from enclave_tui.process.linux.processes import become_subreaper

        become_subreaper()
