"""Enlarges pipes. Use it only for bulk data, since the user's programs share a quota for them."""

import fcntl
import sys

PIPE_BYTES = 1 << 20


def enlarge_pipe(descriptor: int) -> None:
    if sys.platform == "linux":
        try:
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        except OSError:
            return  # It is no pipe, or the quota is used up.
