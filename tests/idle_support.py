"""Waits for processes to stop waking up."""

import os
import time
from contextlib import suppress
from pathlib import Path

from pane_support import children_of
from support import wait_for

from enclave_tui.protocol.control_watch import CHECK_SECONDS


def family(pid):
    return [pid, *(each for child in children_of(pid) for each in family(child))]


def resting(pids):
    """Leaves out the mount monitor where Landlock is too old, as it then polls for sockets."""
    from enclave_tui.sandbox.linux import landlock

    def is_monitor(pid):
        with suppress(OSError):
            mounts, pids = (
                os.readlink(f"/proc/{pid}/ns/{kind}") == os.readlink(f"/proc/self/ns/{kind}")
                for kind in ("mnt", "pid")
            )
            return pids and not mounts
        return False

    polls = landlock.abi() < landlock.SOCKET_FILES
    return [pid for pid in pids if not (polls and is_monitor(pid))]


def wake_ups(pids):
    lines = []
    for pid in pids:
        # A thread or a process may end while we read.
        with suppress(FileNotFoundError, ProcessLookupError):
            for status in Path(f"/proc/{pid}/task").glob("*/status"):
                lines += [line for line in status.read_text().split("\n") if "ctxt" in line]
    return lines


def fall_asleep(pids, seconds=CHECK_SECONDS + 0.2):
    """Waits until none of these has run for longer than its slowest poll would take."""
    pids = resting(pids)

    def is_still():
        before = wake_ups(pids)
        time.sleep(seconds)
        return wake_ups(pids) == before

    wait_for(is_still, "every process to sleep")
