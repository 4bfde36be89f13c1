"""Collects child processes that have ended, and reports their status."""

import os


def shell_status(status: int) -> int:
    """Converts a status that is negative for a signal to the one that a shell reports."""
    return 128 - status if status < 0 else status


def reap_children() -> bool:
    """Collects the children that have ended, and returns whether any are left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True
