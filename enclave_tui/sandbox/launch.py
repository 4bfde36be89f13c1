"""Starts a back end, up to the point where its reaper waits for the command."""

import os
import sys
from collections.abc import Sequence

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.policy.policy import Policy
from enclave_tui.process.forks import fork_reaper
from enclave_tui.sandbox import availability
from enclave_tui.sandbox.arrivals import Arrivals

SANDBOX_EXEC = "/usr/bin/sandbox-exec"


class Launched(NamedTuple):
    # Once this process has ended, so has everything that the command started.
    pid: int
    reaper: int
    monitor: int | None = None
    # Goes before the command's own words.
    wrapper: Sequence[str] = ()
    # Process 1 of a bubblewrap sandbox, as the host numbers it.
    init_pid: int | None = None
    # A port, and a socket that listens on it in the sandbox's own network.
    listeners: Sequence[tuple[int, int]] = ()


def launch(policy: Policy, arrivals: Arrivals, tracer: Sequence[str] = ()) -> Launched:
    """Raises Unavailable when no policy could start here, and EnclaveError when this one can't."""
    if not policy.sandboxed:
        return Launched(*fork_reaper())
    if policy.system == "darwin":
        wrapper = seatbelt_wrapper(policy)
        return Launched(*fork_reaper(), wrapper=wrapper)
    if sys.platform != "linux":
        raise availability.Unavailable(
            f"There is no sandbox for {sys.platform}.", "use Linux or macOS"
        )
    from enclave_tui.sandbox.linux.start import start_bubblewrap

    return start_bubblewrap(policy, arrivals, tracer)


def seatbelt_wrapper(policy: Policy) -> list[str]:
    from enclave_tui.sandbox.macos import seatbelt

    if policy.settings.custom_profile:
        from enclave_tui.sandbox.macos.seatbelt_proof import prove_boundary

        prove_boundary(policy)
    if not os.access(SANDBOX_EXEC, os.X_OK):
        raise availability.Unavailable(f"{SANDBOX_EXEC} is missing.", "reinstall macOS's tools")
    wrapper = [SANDBOX_EXEC, *seatbelt.arguments(policy)]
    # sandbox-exec becomes the command, so only a trial tells its failures from the command's.
    status, complaint = trial([*wrapper, "/usr/bin/true"])
    if "sandbox_apply" in complaint:
        raise availability.nested()
    if status and "execvp()" not in complaint:
        raise EnclaveError(
            f"Seatbelt refused the profile: {complaint or f'status {status}'}\n"
            "`enclave profile --lint` may say more."
        )
    return wrapper


def trial(argv: list[str]) -> tuple[int, str]:
    """Runs a short program. Returns its status and what it wrote to standard error."""
    reader, writer = os.pipe()
    actions = [(os.POSIX_SPAWN_DUP2, writer, 2)]
    pid = os.posix_spawn(argv[0], argv, {}, file_actions=actions)
    os.close(writer)
    with open(reader, errors="replace") as pipe:
        complaint = pipe.read().strip()
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), complaint
