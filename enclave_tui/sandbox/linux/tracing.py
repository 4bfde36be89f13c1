"""Starts strace around bubblewrap, for `--trace`."""

import os

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import programs_named
from enclave_tui.base.pipes import enlarge_pipe
from enclave_tui.policy.policy import Policy
from enclave_tui.process.channel import receive, send
from enclave_tui.process.forks import fork_helper
from enclave_tui.sandbox.backend import trial

# Calls that succeed are read too: they tell which folder a process is in. Strings other than
# paths, such as a command's arguments, are cut to nothing.
_STRACE_OPTIONS = (
    *("-f", "-qq", "-y", "-s0", "--seccomp-bpf", "-e", "trace=%file,fchdir,fchmod,fchown"),
    *("-e", "status=successful,failed", "-e", "signal=none", "-e", "verbose=?openat2"),
)


def start_tracing(policy: Policy) -> tuple[list[str], int]:
    """Return the words that go before bubblewrap's, and the channel of the trace's reader."""
    strace = [find_strace(policy), *_STRACE_OPTIONS]
    check_strace(strace[0])

    def main(channel: int) -> None:
        from enclave_tui.sandbox.linux.strace import Trace
        from enclave_tui.sandbox.refusal_stream import pass_on

        enlarge_pipe(0)
        send(channel, "ready")
        pass_on(0, Trace(policy).read, channel)

    # strace opens the helper's pipe by name, so the sandbox inherits no end of it.
    reader, writer = os.pipe()
    with open(reader), open(writer, "w"), open(os.devnull, "w") as nothing:
        pid, channel = fork_helper(main, [reader, writer, nothing.fileno()])
    if not receive(channel):
        raise EnclaveError("The process that reads the trace died. Try again.")
    return [*strace, "-o", f"/proc/{pid}/fd/1", "--"], channel


def find_strace(policy: Policy) -> str:
    found = list(programs_named("strace"))
    for program in found:
        if policy.may_run_on_host(program):
            return program
    problem = f"a sandbox could change {found[0]}" if found else "it isn't installed"
    raise EnclaveError(
        f"--trace runs strace on the host, and {problem}.\n"
        "Fix: install the system's strace package, or run without --trace"
    )


def check_strace(program: str) -> None:
    status, complaint = trial([program, *_STRACE_OPTIONS, "-o", os.devnull, "/bin/sh", "-c", ":"])
    if status:
        raise EnclaveError(
            f"strace can't trace here: {complaint or f'status {status}'}\n"
            "Fix: --trace needs strace 5.3 or later, and permission to use ptrace"
        )
