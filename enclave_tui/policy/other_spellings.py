"""Finds guarded files that a Linux sandbox can still reach under another spelling."""

import os

from enclave_tui.base.paths import same_path
from enclave_tui.base.text import short_path
from enclave_tui.policy.policy import Policy


def spelling_notes(policy: Policy) -> list[str]:
    """Returns a note if the workspace's volume lets a name in another case pass a mount by."""
    inside = f"{policy.workspace}/"
    rules = (*policy.reads, *policy.writes) if policy.system == "linux" else ()
    for rule in rules:
        if not rule.allow and rule.path.startswith(inside) and _has_second_entry(rule.path):
            return [
                f"This drive ignores case, so {short_path(rule.path)} and other guarded files are "
                "open under another spelling. Move the project to a Linux file system."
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
