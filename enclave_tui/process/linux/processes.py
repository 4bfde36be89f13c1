"""Keeps track of processes through /proc."""

import os

from enclave_tui.process.children import reap_children
from enclave_tui.process.linux.libc import call

_SET_CHILD_SUBREAPER = 36
_SIGKILL = 9


def become_subreaper() -> None:
    call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def process_ids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def read_proc(pid: int, name: str) -> bytes:
    descriptor = os.open(f"/proc/{pid}/{name}", os.O_RDONLY)
    try:
        return os.read(descriptor, 1 << 16)
    finally:
        os.close(descriptor)


def stat_fields(pid: int) -> list[bytes]:
    """Returns the stat fields, numbered as in proc(5). The name is unsafe, so it is skipped."""
    return [b""] * 3 + read_proc(pid, "stat").rpartition(b")")[2].split()


def parent_of(pid: int) -> int:
    return int(stat_fields(pid)[4])


def kill_descendants() -> None:
    """Kills all below this subreaper. Each round's orphans become its children for the next."""
    while reap_children():
        killed = []
        for pid in process_ids():
            try:
                if parent_of(pid) == os.getpid():
                    os.kill(pid, _SIGKILL)
                    killed.append(pid)
            except OSError:
                continue  # Gone already, or running as another user.
        if not killed:
            return
        for pid in killed:
            os.waitpid(pid, 0)
