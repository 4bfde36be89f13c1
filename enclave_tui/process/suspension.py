"""Tells whether another process is suspended."""

import sys

if sys.platform == "linux":
    from enclave_tui.process.linux.processes import stat_fields

    def is_suspended(pid: int) -> bool:
        try:
            return stat_fields(pid)[3] == b"T"
        except (OSError, IndexError):
            return False

else:
    import subprocess

    def is_suspended(pid: int) -> bool:
        listing = subprocess.run(["/bin/ps", "-o", "stat=", "-p", str(pid)], capture_output=True)
        return listing.stdout.strip().startswith(b"T")
