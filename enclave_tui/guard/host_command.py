"""Works out exactly what a request would run, so that what runs is what was shown."""

import os
from hashlib import sha256

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_program, programs_named
from enclave_tui.base.text import quoted
from enclave_tui.decision.request import HostCommand
from enclave_tui.policy.policy import Policy

_MAX_HASHED_BYTES = 16 << 20


def resolve_command(
    policy: Policy, argv: list[str], folder: str, env: dict[str, str], timeout: float
) -> HostCommand:
    folder = os.path.realpath(os.path.join(policy.workspace, folder))
    if not os.path.isdir(folder):
        raise EnclaveError(
            f"{quoted(folder[:300])} is not a folder on the host. "
            "The sandbox shares $TMPDIR with the host, but not /tmp."
        )
    found = find_program(argv[0], folder)
    program = os.path.realpath(found)
    # With a relative path or .., the words that a pattern sees don't say what would run.
    roundabout = "/" in argv[0] and (argv[0][0] != "/" or ".." in argv[0].split("/"))
    digest = _digest(program) if roundabout or policy.can_influence(found) else ""
    return HostCommand(argv, program, folder, env, timeout, digest)


def find_program(name: str, folder: str) -> str:
    """On the host's PATH: one that the request sets plays no part."""
    if "/" not in name:
        found = next(programs_named(name, os.environ.get("PATH", os.defpath)), None)
        if not found:
            raise EnclaveError(f"{quoted(name[:300])} is not on the host's PATH.")
        return found
    path = os.path.join(folder, name)
    if not is_program(path):
        raise EnclaveError(f"{quoted(name[:300])} is not an executable file on the host.")
    return path


def _digest(program: str) -> str:
    try:
        with open(os.open(program, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            if status.st_size > _MAX_HASHED_BYTES:
                return f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}"
            return sha256(file.read(_MAX_HASHED_BYTES) or b"").hexdigest()
    except OSError as error:
        raise EnclaveError(f"Can't read {quoted(program)}: {error.strerror}.") from None
