"""Spreads file work over forks. Threads would spend the gain on waiting for Python's lock."""

import _thread
import marshal
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from enclave_tui.base.fast_imports import TYPE_CHECKING, signal

if TYPE_CHECKING:
    from typing import TypeVar

    Job = TypeVar("Job")
    Result = TypeVar("Result")

# A fork costs about as much as looking at a third of this many files.
FILES_PER_WORKER = 2000
_MAX_WORKERS = 8


def workers_for(files: int) -> int:
    """Returns how many processes should share work that is worth looking at so many files."""
    # A fork could inherit a lock that another thread holds.
    if _thread._count():
        return 1
    return max(1, min(files // FILES_PER_WORKER, os.cpu_count() or 1, _MAX_WORKERS))


def processor_seconds() -> float:
    """Returns the processor time that we and our workers have used."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def divide(jobs: "Sequence[tuple[int, Job]]", count: int) -> "list[list[Job]]":
    """Divides weighted jobs into shares of about equal weight, each in the jobs' own order."""
    loads, shares = [0] * count, [list[int]() for _ in range(count)]
    for index in sorted(range(len(jobs)), key=lambda each: -jobs[each][0]):
        lightest = loads.index(min(loads))
        loads[lightest] += jobs[index][0]
        shares[lightest].append(index)
    return [[jobs[index][1] for index in sorted(share)] for share in shares]


def in_slices(
    work: "Callable[[Sequence[Job]], Result]", jobs: "Sequence[Job]", files_each: int
) -> "list[Result]":
    """Calls `work` with consecutive slices of jobs, each as costly as looking at so many files."""
    count, total = workers_for(len(jobs) * files_each), len(jobs)
    return in_parallel(lambda n: work(jobs[n * total // count : (n + 1) * total // count]), count)


def in_parallel(work: "Callable[[int], Result]", count: int) -> "list[Result]":
    """Returns `work(0)`, `work(1)` and so on. All but the first are done in forks.

    Results must be plain values. What a fork fails to do is done here, so its error is raised here.
    """
    forks: dict[int, tuple[int, int]] = {}
    try:
        for number in range(1, count):
            with suppress(OSError):
                forks[number] = _fork(work, number)
        results = [work(0)]
        for number in range(1, count):
            try:
                with open(forks[number][1], "rb", closefd=False) as pipe:
                    results.append(marshal.loads(pipe.read()))
                continue
            except (KeyError, EOFError, ValueError):
                pass
            results.append(work(number))
        return results
    finally:
        for pid, descriptor in forks.values():
            os.close(descriptor)
            # Where SIGCHLD is ignored, nothing is left to wait for.
            with suppress(ChildProcessError):
                if not os.waitpid(pid, os.WNOHANG)[0]:
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)


def _fork(work: "Callable[[int], Result]", number: int) -> tuple[int, int]:
    ours, theirs = os.pipe()
    try:
        if pid := os.fork():
            return pid, ours
        try:
            # Our parent's handlers must not hear a signal twice.
            signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals())
            os.close(ours)
            with open(theirs, "wb") as pipe:
                pipe.write(marshal.dumps(work(number)))  # type: ignore[arg-type]
        finally:
            os._exit(0)
    except OSError:
        os.close(ours)
        raise
    finally:
        os.close(theirs)
