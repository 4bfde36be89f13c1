"""Gives the run room for many connections, and its children the limit that the user set."""

import os
import resource
from functools import cache

_WANTED = 8192


@cache
def raise_limit() -> int:
    """Raises the limit on open descriptors, and returns how many we may now have."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED if hard == resource.RLIM_INFINITY else min(_WANTED, hard)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    # A child needs one free number below its limit, to list what it must close.
    spare = [os.open(os.devnull, os.O_RDONLY)]

    def restore() -> None:
        if spare:
            os.close(spare.pop())
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))

    os.register_at_fork(after_in_child=restore)
    return wanted
