"""Starts what lists a run's refusals exactly: strace on Linux, the system log on macOS."""

import os
from typing import Any, NamedTuple

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import programs_named
from enclave_tui.base.pipes import enlarge_pipe
from enclave_tui.policy.policy import Policy
from enclave_tui.process.channel import receive, send
from enclave_tui.process.forks import fork_helper, fork_quiet_helper
from enclave_tui.sandbox.launch import trial

# Calls that succeed are read too: they tell which folder a process is in. Strings other than
# paths, such as a command's arguments, are cut to nothing.
_STRACE_OPTIONS = (
    *("-f", "-qq", "-y", "-s0", "--seccomp-bpf", "-e", "trace=%file,fchdir,fchmod,fchown"),
    *("-e", "status=successful,failed", "-e", "signal=none", "-e", "verbose=?openat2"),
)


class Watch(NamedTuple):
    wrapper: list[str]
    descriptor: int | None


def log_tag(policy: Policy) -> str:
    """What Seatbelt appends to each of this run's denials in the system log."""
    return f"enclave-{os.path.basename(policy.run_folder)}"


def watch(policy: Policy, trace: bool) -> Watch:
    if policy.system == "darwin":
        return Watch([], _watch_system_log(policy, trace))
    if not trace:
        return Watch([], None)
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
    return Watch([*strace, "-o", f"/proc/{pid}/fd/1", "--"], channel)


def find_strace(policy: Policy) -> str:
    found = list(programs_named("strace", os.environ.get("PATH", os.defpath)))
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
            "Fix: --trace needs strace 5.3 or later, and leave to use ptrace"
        )


def _watch_system_log(policy: Policy, trace: bool) -> int:
    def main(channel: int) -> None:
        from enclave_tui.sandbox.macos.system_log import follow

        follow(log_tag(policy), channel, patient=trace)

    channel = fork_quiet_helper(main)
    # Only a trace is worth delaying the launch for, until the log is being read.
    if trace and (message := receive(channel)) != ("ready",):
        raise EnclaveError(message[1] if message else "The system log's reader died. Try again.")
    return channel


def finish_watch(descriptor: int) -> list[tuple[Any, ...]]:
    """Once the command has ended. Returns what is left for `Blocked.reported`."""
    send(descriptor, "finish")
    return list(iter(lambda: receive(descriptor), ()))
