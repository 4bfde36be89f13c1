"""Ends the processes that a test leaves, and removes its folder."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress

from support import PATIENCE


def _started_in(scratch):
    """The processes whose environment names the folder. Without /proc, none is found."""
    name = os.fsencode(scratch) + b"/"
    for pid in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else []):
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb", buffering=0) as file:
            if name in file.read():
                yield int(pid)


def end_processes(scratch):
    """A killed run's helper still takes a checkpoint, which would bring the folder back."""
    deadline = time.monotonic() + PATIENCE
    while left := list(_started_in(scratch)):
        assert time.monotonic() < deadline, f"These processes stay: {left}"
        for pid in left:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)


def remove(folder):
    """Also removes what its owner may not write to, such as Go's cache of modules."""
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.exists(folder):
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
        subprocess.run(["rm", "-rf", folder], capture_output=True)
