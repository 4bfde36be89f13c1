"""A kill or a full disk at any one step that changes a file."""

import errno
import itertools
import os

from enclave_tui.base.errors import EnclaveError

STEPS = ["pwrite", "ftruncate", "fsync", "rename", "replace", "unlink", "mkdir", "rmdir", "symlink"]
NEED_ROOM = {"pwrite", "fsync", "mkdir", "symlink"}


def interrupted(work, at, fault, *, tears=True):
    """Runs `work` in a child that meets the fault at one step. Returns whether it got that far."""
    if not (pid := os.fork()):
        count = itertools.count()

        def guard(name, call):
            def guarded(*words, **options):
                if fault == "kill" and next(count) == at:
                    if name == "pwrite" and tears:
                        call(words[0], words[1][: len(words[1]) // 2], words[2])
                    os._exit(9)
                if fault == "full" and name in NEED_ROOM and next(count) >= at:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                # Only a power failure would show the difference, and it is slow.
                return None if name == "fsync" else call(*words, **options)

            return guarded

        for name in (*STEPS, "fchmod"):
            setattr(os, name, guard(name, getattr(os, name)))
        status = 1
        try:
            work()
            status = 0
        except (OSError, EnclaveError):
            status = 9 if fault == "full" else 1
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, 9)
    return status == 9
