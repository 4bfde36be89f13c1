"""Starts bubblewrap with our init inside it and the mount monitor beside it."""

import os
import stat
import sys
from collections.abc import Callable, Sequence

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import read_bytes
from enclave_tui.base.locations import HIDDEN_NAME
from enclave_tui.base.paths import programs_named
from enclave_tui.base.text import quoted, warn
from enclave_tui.git_shim.launch import git_shim_folder
from enclave_tui.policy.installation import browser_folder, launcher_folder
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access
from enclave_tui.process.channel import receive, receive_fd, send
from enclave_tui.process.forks import channel_pair, fork_quiet_helper
from enclave_tui.quarantine.arrivals import Arrivals
from enclave_tui.sandbox import availability
from enclave_tui.sandbox.backend import Launched, trial
from enclave_tui.sandbox.linux import bubblewrap
from enclave_tui.sandbox.linux.layout import Mount
from enclave_tui.sandbox.prepare import IMPORT_US

_INIT = f"{IMPORT_US}; from enclave_tui.sandbox.linux.init import main; main()"
_MAX_ARGUMENTS = 8900
_MONITOR_DIED = "The sandbox's mount monitor died. Try again."
MONITOR_KILLED = "The process that maintains the sandbox's mounts was killed."


def start_bubblewrap(
    policy: Policy,
    arrivals: Arrivals,
    ports: Sequence[int],
    tracer: Sequence[str],
    meanwhile: Callable[[], None],
) -> tuple[Launched, int]:
    """Return the sandbox, and the channel of its mount monitor."""
    program = find_bubblewrap(policy)
    check_owner(policy)
    os.close(os.open(f"{policy.run_folder}/mask", os.O_CREAT, 0))
    os.symlink(f"{policy.run_folder}/mask.d/{HIDDEN_NAME}", f"{policy.run_folder}/mask.link")
    for name in ("mask.d", "pins"):
        os.mkdir(f"{policy.run_folder}/{name}", 0)
    arguments, shown = bubblewrap.arguments(policy)
    arguments += _keep_launcher_on_path(policy)
    if len(arguments) > _MAX_ARGUMENTS:
        raise EnclaveError(
            "The filesystem settings need more than the limit of 2900 mounts. "
            "Name folders instead of the files in them."
        )

    reaper, reapers_end = channel_pair()
    # Not a pipe: if we were killed, bubblewrap would die writing to it, and strand its child.
    information = _nameless_file(policy.run_folder)
    informations_end = os.dup(information)
    # Until init is up, standard error is ours: a failure is then explained, not just printed.
    complaints, complaints_end = os.pipe()
    handed = (reapers_end, informations_end, real_stderr := os.dup(2))
    for descriptor in handed:
        os.set_inheritable(descriptor, True)
    sockets = [f"{policy.run_folder}/unboxexec.sock", *policy.sockets]
    argv = [*tracer, program, *arguments, "--chdir", "/", "--info-fd", str(informations_end), "--"]
    argv += [sys.executable, "-IS", "-c", _INIT, str(reapers_end), str(real_stderr)]
    actions = [(os.POSIX_SPAWN_DUP2, complaints_end, 2)]
    pid = os.posix_spawn(argv[0], argv, _locale(), file_actions=actions, setpgroup=0)
    for descriptor in (*handed, complaints_end):
        os.close(descriptor)
    send(reaper, "confine", sockets, list(ports))
    monitor = _fork_monitor(policy, arrivals, shown)
    meanwhile()

    with open(information, "rb") as details, open(complaints, errors="replace") as complaint:
        if not (ready := receive(reaper)):
            os.close(reaper)
            os.close(monitor)
            raise _failure(program, complaint.read().strip())
        init_pid = _child_pid(os.pread(details.fileno(), 4096, 0))
    send(monitor, "join", init_pid)
    listeners = [(port, receive_fd(reaper)) for port in ready[1]]
    while (message := receive(monitor))[:1] == ("notice",):
        warn(message[1])
    if message[:1] != ("ready",):
        # The namespaces of a setuid bubblewrap belong to root, so the monitor can't join them.
        if os.geteuid() and os.stat(program).st_mode & stat.S_ISUID:
            said = f" ({message[1]})" if message else ""
            raise EnclaveError(str(availability.setuid_bubblewrap(said)))
        raise EnclaveError(message[1] if message else _MONITOR_DIED)
    try:
        readers = [receive_fd(monitor) for _ in range(message[1])]
    except EOFError:
        raise EnclaveError(_MONITOR_DIED) from None
    return Launched(pid, reaper, (), init_pid, listeners, readers), monitor


def _nameless_file(folder: str) -> int:
    path = f"{folder}/information"
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    os.unlink(path)
    return descriptor


def _child_pid(information: bytes) -> int:
    return int(information.partition(b'"child-pid":')[2].split()[0].rstrip(b","))


def _locale() -> dict[str, str]:
    """Make init encode names as we do. env.set must not act on what is still on the host."""
    if sys.getfilesystemencoding() == "utf-8":
        return {}
    import locale

    return {"LC_ALL": locale.setlocale(locale.LC_CTYPE)}


def _keep_launcher_on_path(policy: Policy) -> list[str]:
    """Returns the arguments that mount an /etc/profile which keeps the run's PATH.

    Debian's resets it, ~/.profile is hidden, and agents run their commands in login shells.
    """
    profile = os.path.realpath("/etc/profile")
    if policy.access(profile) is not Access.READ or not os.access(profile, os.R_OK):
        return []
    text = read_bytes(profile) or b""
    if b"PATH=" not in text:
        return []
    with open(f"{policy.run_folder}/profile", "wb") as extended:
        folders = [*filter(os.path.isdir, [git_shim_folder(policy.run_folder)]), launcher_folder()]
        ours = quoted(":".join([*folders, browser_folder()]))
        after = f"\nPATH={ours}:${{_enclave_path:+$_enclave_path:}}$PATH\nunset _enclave_path\n"
        extended.write(b"_enclave_path=$PATH\n" + text + os.fsencode(after))
    return ["--ro-bind", extended.name, profile]


def _fork_monitor(policy: Policy, arrivals: Arrivals, shown: Sequence[Mount]) -> int:
    def main(channel: int) -> None:
        from enclave_tui.sandbox.linux.mount_monitor import run_monitor

        run_monitor(channel, policy, arrivals, shown)

    return fork_quiet_helper(main)


def find_bubblewrap(policy: Policy) -> str:
    found = list(programs_named("bwrap"))
    if program := next(filter(policy.may_run_on_host, found), None):
        return program
    if found:
        # Not "no sandbox here", which could lead to a host run.
        raise EnclaveError(
            f"A sandbox could change {found[0]}, and there is no other bubblewrap on PATH.\n"
            "Fix: install the system's package, and leave its folder out of filesystem.allow_write"
        )
    raise availability.bubblewrap_missing()


def check_owner(policy: Policy) -> None:
    status = os.stat(policy.workspace)
    open_to_root = status.st_uid == 0 or status.st_mode & (0o022 if status.st_gid == 0 else 0o002)
    if os.geteuid() == 0 and not open_to_root and policy.access(policy.workspace) is Access.WRITE:
        raise EnclaveError(
            f"User {status.st_uid} owns the workspace, and a sandbox has none of root's powers, "
            f"so it couldn't write there.\nFix: sudo -u '#{status.st_uid}' enclave run …"
        )


def _failure(program: str, complaint: str) -> EnclaveError:
    # Only a failure with no policy at all may count as "no sandbox here", which can lead to a
    # host run. A workspace could provoke any other.
    bare = ["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--perms", "0755"]
    bare += ["--tmpfs", "/dev/shm", "--", "/bin/sh", "-c", ":"]
    status, bare_complaint = trial([program, *bubblewrap.ISOLATION, *bare])
    if status:
        return availability.diagnose(bare_complaint)
    return EnclaveError(
        f"The sandbox didn't start: {complaint or 'it gave no reason'}\n"
        "Fix: check that path in `enclave profile --backend bubblewrap`"
    )
