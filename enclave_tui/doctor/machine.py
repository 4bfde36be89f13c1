"""The back end, and what the kernel offers it."""

import errno
import os
import platform
import subprocess
import sys
from collections.abc import Iterator

from enclave_tui import __version__
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import programs_named
from enclave_tui.base.text import short_path
from enclave_tui.doctor.check import Check, Topic
from enclave_tui.doctor.trial import PATIENCE_SECONDS
from enclave_tui.policy.build import build_policy
from enclave_tui.sandbox.availability import cause_and_fix
from enclave_tui.sandbox.launch import SANDBOX_EXEC
from enclave_tui.sandbox.refusal_watch import check_strace, find_strace
from enclave_tui.settings.settings import Settings

_SECTION = "Machine"
_SYSTEM = Topic(_SECTION, "system", "System")
_BACKEND = Topic(_SECTION, "backend", "Back end", "The program that confines a run.")
_LANDLOCK = Topic(
    _SECTION,
    "landlock",
    "Landlock",
    "Keeps a sandbox from the host's sockets: abstract ones from ABI 6 (Linux 6.12), and socket "
    "files from ABI 9 (Linux 7.1).",
)
_MOUNTS = Topic(
    _SECTION,
    "mount-api",
    "Mount API",
    "Protects git's hooks and your settings in a live sandbox, and widens it without a restart.",
)
_STRACE = Topic(
    _SECTION, "strace", "strace", "Lists every refusal exactly, for `enclave run --trace`."
)


def check_machine(bubblewrap: str, settings: Settings) -> Iterator[Check]:
    system, mac = os.uname(), platform.mac_ver()[0] if sys.platform == "darwin" else ""
    name = f"macOS {mac}" if mac else f"{system.sysname} {system.release}"
    ours = f"enclave {__version__}, Python {platform.python_version()}"
    yield _SYSTEM.found("info", f"{name} {system.machine}, {ours}")
    if sys.platform == "linux":
        yield _bubblewrap(bubblewrap)
        yield _landlock()
        yield _mount_api()
        yield _strace(settings)
    elif sys.platform == "darwin" and os.access(SANDBOX_EXEC, os.X_OK):
        yield _BACKEND.found("ok", f"Seatbelt of {name}, {SANDBOX_EXEC}")
    else:
        yield _BACKEND.found("skip", "none was found")


def _bubblewrap(program: str) -> Check:
    """Whether it works, and the fix if it doesn't, is for the launch to say."""
    if not program:
        return _BACKEND.found("skip", "bubblewrap wasn't found")
    try:
        said = subprocess.run(
            [program, "--version"],
            env={},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PATIENCE_SECONDS,
        ).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        said = ""
    if not said.startswith("bubblewrap "):
        return _BACKEND.found("skip", f"{short_path(program)} doesn't give its version")
    return _BACKEND.found("ok", f"{said}, {short_path(program)}")


def _landlock() -> Check:
    from enclave_tui.sandbox.linux import landlock

    abi = landlock.abi()
    masked = "Socket files are masked instead, which can miss one that is bound during a run."
    if abi >= landlock.SOCKET_FILES:
        return _LANDLOCK.found("ok", f"ABI {abi}: closes every host socket")
    if abi >= landlock.ABSTRACT_SOCKETS:
        return _LANDLOCK.found("ok", f"ABI {abi}: closes abstract sockets. {masked}")
    found = f"ABI {abi}" if abi else "Missing or switched off"
    limit = "abstract sockets stay reachable while the network is open"
    fix = "boot Linux 6.12 or later, with landlock in /sys/kernel/security/lsm"
    return _LANDLOCK.found("warn", f"{found}: {limit}. {masked}", fix)


def _strace(settings: Settings) -> Check:
    program = next(programs_named("strace", os.environ.get("PATH", os.defpath)), None)
    if not program:
        cause = (
            "missing, so --trace won't start. Install the package strace; nothing else needs it."
        )
        return _STRACE.found("info", cause)
    try:
        # Only a policy can say which copy no sandbox could have planted.
        policy = build_policy(settings)
    except (EnclaveError, OSError):
        return _STRACE.found("info", f"{short_path(program)}, not tried from here")
    try:
        check_strace(program := find_strace(policy))
    except EnclaveError as error:
        return _STRACE.found("warn", *cause_and_fix(str(error)))
    return _STRACE.found("ok", short_path(program))


def _mount_api() -> Check:
    from enclave_tui.process.linux.libc import call

    try:
        # Invalid on purpose: a kernel that has the call rejects the arguments, or the caller.
        call("mount_setattr", -1, None, 0, None, 0)
    except OSError as error:
        if error.errno == errno.ENOSYS:
            cause = "It is missing, so a run stops at the first file to protect, such as a hook."
            return _MOUNTS.found("fail", cause, "use Linux 5.12 or later")
    return _MOUNTS.found("ok", "present (Linux 5.12 or later)")
