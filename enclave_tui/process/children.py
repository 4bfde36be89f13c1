"""Children that have ended."""

import os


def shell_status(status: int) -> int:
    """As a shell reports a status that is negative for a signal."""
    return 128 - status if status < 0 else status


def reap_children() -> bool:
    """Returns whether any are left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True
