"""Work that is spread over forks gives what it would in one process."""

import errno
import os
import signal
import threading

import pytest

from enclave_tui.base import parallel


def test_each_share_has_a_process_that_is_gone_afterwards():
    results = parallel.in_parallel(lambda number: (number, os.getpid(), "x" * 200_000), 3)
    numbers, pids, _ = zip(*results, strict=True)
    assert numbers == (0, 1, 2) and pids[0] == os.getpid() and len(set(pids)) == 3
    for pid in pids[1:]:
        with pytest.raises(ChildProcessError):
            os.waitpid(pid, 0)


def test_the_work_of_a_killed_fork_is_done_here():
    ours = os.getpid()

    def work(number):
        if os.getpid() != ours:
            os.kill(os.getpid(), signal.SIGKILL)
        return number

    assert parallel.in_parallel(work, 3) == [0, 1, 2]


def test_it_does_without_forks_when_the_system_has_none_left(monkeypatch):
    def fork():
        raise OSError(errno.EAGAIN, "no processes")

    monkeypatch.setattr(os, "fork", fork)
    before = os.listdir("/dev/fd")
    assert parallel.in_parallel(str, 3) == ["0", "1", "2"] and os.listdir("/dev/fd") == before


def test_an_error_in_a_fork_is_raised_here():
    with pytest.raises(ZeroDivisionError):
        parallel.in_parallel(lambda number: 1 / (number - 1), 2)


def test_shares_weigh_alike_and_keep_their_order():
    jobs = [(1, "a"), (3, "b"), (1, "c"), (1, "d")]
    assert parallel.divide(jobs, 2) == [["b"], ["a", "c", "d"]]


def test_small_work_and_a_process_with_threads_get_no_forks():
    assert parallel.workers_for(parallel.FILES_PER_WORKER) == 1
    counts = []
    thread = threading.Thread(target=lambda: counts.append(parallel.workers_for(10**6)))
    thread.start()
    thread.join()
    assert counts == [1]
