"""Finds guarded files that a Linux sandbox can still reach under another spelling."""

import os

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import same_path
from enclave_tui.base.text import short_path
from enclave_tui.policy.policy import Policy


def spelling_notes(policy: Policy) -> list[str]:
    """Returns a note if a protected file can be written under another spelling.

    Raises if a hidden one can be read that way, since nothing can take a leak back.
    """
    if policy.system != "linux":
        return []
    reads = policy.reads
    for path in (rule.path for rule in reads if not rule.allow):
        if not (_has_second_entry(path) and reads.deciding(os.path.dirname(path)).allow):
            continue
        if not reads.deciding(path).allow:
            raise EnclaveError(
                f"{short_path(path)} can't be hidden: its drive ignores case, so it could be read "
                "under another spelling.\n"
                "Fix: move it to a Linux file system or into a folder that is hidden whole, or "
                "else add it to filesystem.allow_read"
            )
    inside = f"{policy.workspace}/"
    for rule in policy.writes:
        if not rule.allow and rule.path.startswith(inside) and _has_second_entry(rule.path):
            return [
                f"This drive ignores case, so {short_path(rule.path)} and other protected files "
                "can be written under another spelling. Move the project to a Linux file system."
            ]
    return []


def _has_second_entry(path: str) -> bool:
    """Tells whether the kernel keeps a file's spellings apart, as it doesn't on casefold ext4."""
    folder, _, name = path.rpartition("/")
    other = f"{folder}/{name.swapcase()}"
    if other == path or not (os.access(other, os.R_OK) and os.path.isfile(path)):
        return False
    return same_path(path, other) and _kernels_name(path) != _kernels_name(other)


def _kernels_name(path: str) -> str:
    with open(path, "rb") as file:
        return os.readlink(f"/proc/self/fd/{file.fileno()}")
