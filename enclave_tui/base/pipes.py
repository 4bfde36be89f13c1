"""Large pipes. They count against a quota that the user's programs share, so are for bulk only."""

import fcntl
import sys

PIPE_BYTES = 1 << 20


def enlarge_pipe(descriptor: int) -> None:
    if sys.platform == "linux":
        try:
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        except OSError:
            return  # It is no pipe, or the quota is used up.
