"""Checks what this machine has: the back end, kernel features, toolchains and agents."""

import errno
import os
import platform
import stat
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata

from enclave_tui import __version__
from enclave_tui.base import data
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import programs_named
from enclave_tui.base.system import SYSTEM
from enclave_tui.base.text import quoted, short_path
from enclave_tui.doctor.check import Check, Topic
from enclave_tui.doctor.trial import PATIENCE_SECONDS
from enclave_tui.policy import toolchains
from enclave_tui.policy.build import build_policy
from enclave_tui.policy.environment import environment
from enclave_tui.sandbox.availability import cause_and_fix, setuid_bubblewrap
from enclave_tui.sandbox.linux.tracing import check_strace, find_strace
from enclave_tui.sandbox.macos.backend import SANDBOX_EXEC
from enclave_tui.settings.settings import Settings

_SECTION = "Machine"
_SYSTEM = Topic(_SECTION, "system", "System")
_INSTALLATION = Topic(
    _SECTION, "installation", "Installation", "The Python that runs enclave, and its libraries."
)
_LIBRARIES = ("textual", "pyghostty", "google-re2")
_TERMINAL = Topic(_SECTION, "terminal", "Terminal", "Your terminal, shell and language.")
_OF_THE_TERMINAL = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "SHELL", "LANG")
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
_TOOLCHAINS, _AGENTS = "Toolchains", "Agents"


def check_machine(bubblewrap: str, settings: Settings) -> Iterator[Check]:
    system, mac = os.uname(), platform.mac_ver()[0] if SYSTEM == "darwin" else ""
    name = f"macOS {mac}" if mac else f"{system.sysname} {system.release}"
    ours = f"enclave {__version__}, Python {platform.python_version()}"
    yield _SYSTEM.found("info", f"{name} {system.machine}, {ours}")
    if SYSTEM == "linux":
        yield _bubblewrap(bubblewrap)
        yield _landlock()
        yield _mount_api()
        yield _strace(settings)
    elif os.access(SANDBOX_EXEC, os.X_OK):
        yield _BACKEND.found("ok", f"Seatbelt of {name}, {SANDBOX_EXEC}")
    else:
        yield _BACKEND.found("skip", "none was found")
    yield _installation()
    terminal = (f"{name}={os.environ[name]}" for name in _OF_THE_TERMINAL if name in os.environ)
    yield _TERMINAL.found("info", " ".join(terminal) or "unknown")


def _installation() -> Check:
    found = (each for name in _LIBRARIES for each in metadata.distributions(name=name))
    versions = ", ".join(f"{each.name} {each.version}" for each in found)
    return _INSTALLATION.found("info", f"{short_path(sys.executable)}\n{versions}")


def _bubblewrap(program: str) -> Check:
    """Reports bubblewrap's version. The launch check says whether it works."""
    if not program:
        return _BACKEND.found("skip", "bubblewrap wasn't found")
    if os.stat(program).st_mode & stat.S_ISUID:
        problem = setuid_bubblewrap()
        return _BACKEND.found("warn", f"{short_path(program)}: {problem.cause}", problem.fix)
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
    program = next(programs_named("strace"), None)
    if not program:
        advice = "Install the package strace; nothing else needs it."
        return _STRACE.found("info", f"missing, so --trace won't start. {advice}")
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


def check_toolchains(settings: Settings) -> Iterator[Check]:
    search_path = dict.fromkeys(environment(settings, (), run_folder="")["PATH"].split(":"))
    about = "Where a run looks for programs. The first folder holds `enclave`."
    folders = "\n".join(map(short_path, search_path))
    yield Topic(_TOOLCHAINS, "path", "PATH", about).found("info", folders)
    found = toolchains.discover(settings)
    for id, program, roots, enabled in found:
        shown = "\n".join(map(short_path, roots))
        about = f"Stays readable when the home folder is hidden:\n{shown}" if roots else ""
        topic = Topic(_TOOLCHAINS, f"toolchain:{id}", id, about if enabled else "")
        if enabled:
            yield topic.found("ok", short_path(program))
        else:
            yield topic.found("info", f"{short_path(program)}, left out by your settings")
    for id in settings["toolchains.include"]:
        if all(id != each.id for each in found):
            cause = "unavailable: it is in toolchains.include, but not on PATH"
            fix = f"install {id}, or take it out of toolchains.include"
            yield Topic(_TOOLCHAINS, f"toolchain:{id}", id).found("warn", cause, fix)
    for path, exists in toolchains.extra_paths(settings):
        about = "From toolchains.extra_paths: readable in a sandbox, and not added to PATH."
        topic = Topic(_TOOLCHAINS, f"extra-path:{path}", "Extra path", about)
        if exists:
            yield topic.found("ok", short_path(path))
        else:
            fix = f"create {quoted(path)}, or take it out of toolchains.extra_paths"
            yield topic.found("warn", f"unavailable: {short_path(path)} doesn't exist", fix)


def check_agents() -> Iterator[Check]:
    search_path, missing = os.environ.get("PATH", os.defpath), []
    for name in data.agents():
        if program := next(programs_named(name, search_path), None):
            topic = Topic(_AGENTS, f"agent:{name}", name, f"Start it with `enclave run {name}`.")
            yield topic.found("ok", short_path(program))
        else:
            missing.append(name)
    if missing:
        topic = Topic(_AGENTS, "agents", "Not on PATH", "Any other command can be sandboxed too.")
        yield topic.found("info", ", ".join(missing))
