"""What the programs share that stand in for ssh, gpg and gh inside a sandbox."""

import os
import sys
from collections.abc import Callable

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import programs_named


def reporting(work: Callable[[], int], failure: int = 1) -> int:
    """Returns the work's status, or says why it failed."""
    try:
        return work()
    except (EnclaveError, OSError) as error:
        reason = getattr(error, "strerror", None) or error
        os.write(2, f"enclave: {reason}\n".encode(errors="replace"))
        return failure
    except KeyboardInterrupt:
        return 130


def run_real(name: str, skipped: str = "") -> int:
    """Becomes the real program, with the same arguments, inside the sandbox."""
    folders = [each for each in os.environ.get("PATH", "").split(":") if each != skipped]
    for program in programs_named(name, ":".join(folders)):
        os.execv(program, [name, *sys.argv[1:]])
    raise EnclaveError(f"{name} is not installed.")
