"""Whether this machine can start a sandbox, and what to do when it can't."""

import errno
import os

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.system import SYSTEM

_FIX = "\nFix: "
_INSTALL = {
    "/usr/bin/apt-get": "sudo apt-get install bubblewrap",
    "/usr/bin/dnf": "sudo dnf install bubblewrap",
    "/usr/bin/pacman": "sudo pacman -S bubblewrap",
    "/usr/bin/zypper": "sudo zypper install bubblewrap",
    "/sbin/apk": "sudo apk add bubblewrap",
}
_APPARMOR_FIX = (
    "sudo apt-get install apparmor-profiles && "
    "sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/"
    " && sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
)
_DOCKER_FIX = (
    "docker run --security-opt seccomp=unconfined --security-opt apparmor=unconfined "
    "--security-opt systempaths=unconfined …"
)
_PODMAN_FIX = "podman run --security-opt unmask=ALL --security-opt label=disable …"
_NAMESPACE_LIMIT = "user.max_user_namespaces=15000"


class Unavailable(EnclaveError):
    """Says that no sandbox can start here, whatever the policy."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause}{_FIX}{fix}")
        self.cause, self.fix = cause, fix


def cause_and_fix(message: str) -> tuple[str, str]:
    """Splits an error as a launch prints it. The fix is empty if it isn't set apart."""
    cause, _, fix = message.partition(_FIX)
    return cause, fix


def backend_name(sandboxed: bool) -> str:
    if not sandboxed:
        return "host"
    return "seatbelt" if SYSTEM == "darwin" else "bubblewrap"


def bubblewrap_missing() -> Unavailable:
    fixes = (command for manager, command in _INSTALL.items() if os.path.exists(manager))
    fix = next(fixes, "install the package bubblewrap")
    return Unavailable("bubblewrap (bwrap) is not installed, or not on PATH.", fix)


def setuid_bubblewrap(said: str = "") -> Unavailable:
    cause = f"bubblewrap is installed setuid, which enclave doesn't support{said}."
    return Unavailable(cause, 'sudo chmod u-s "$(command -v bwrap)"')


def nested(said: str = "") -> Unavailable:
    cause = f"This is already inside a sandbox, and sandboxes can't be nested{said}."
    return Unavailable(cause, "start enclave from a terminal outside it")


def explained(error: OSError | EnclaveError) -> OSError | EnclaveError:
    """Returns the error, or one that blames an enclosing sandbox for it.

    In another tool's sandbox, a launch may fail at our own files before it tries its own.
    """
    origin = error if isinstance(error, OSError) else error.__context__
    refused = getattr(origin, "errno", 0) in (errno.EROFS, errno.EACCES, errno.EPERM)
    return nested() if refused and is_in_sandbox() else error


def diagnose(complaint: str) -> Unavailable:
    """Explains why bubblewrap, asked for nothing special, failed."""
    said = f" (bubblewrap said: {complaint.removeprefix('bwrap: ') or 'nothing'})"
    container_fix = _PODMAN_FIX if os.path.exists("/run/.containerenv") else _DOCKER_FIX
    about_namespaces = "namespace" in complaint
    if "Unknown option" in complaint:
        return Unavailable(f"This bubblewrap is too old{said}.", "install bubblewrap 0.6 or later")
    if "setuid" in complaint and "not setuid" not in complaint:
        return setuid_bubblewrap(said)
    if _is_apparmor(complaint):
        cause = "AppArmor keeps bubblewrap from using user namespaces, as on Ubuntu 24.04"
        return Unavailable(f"{cause}{said}.", _APPARMOR_FIX)
    if is_in_sandbox():
        return nested(said)
    if about_namespaces and (switch := _namespace_switch(complaint)):
        fix = f"echo {switch} | sudo tee -a /etc/sysctl.d/99-userns.conf && sudo sysctl --system"
        return Unavailable(f"User namespaces are switched off{said}.", fix)
    if about_namespaces:
        cause = "This container forbids user namespaces, as Docker does by default"
        return Unavailable(f"{cause}{said}.", container_fix)
    if "proc" in complaint.replace("process", ""):
        cause = "This container masks parts of /proc, so bubblewrap can't mount a new one"
        return Unavailable(f"{cause}{said}.", container_fix)
    if any(step in complaint for step in ("slave", "pivot_root", "mount tmpfs", "uid map")):
        cause = "This container forbids the mounts or user mapping that bubblewrap needs"
        return Unavailable(f"{cause}{said}.", container_fix)
    fix = "see what stops `bwrap --unshare-user --ro-bind / / true`"
    return Unavailable(f"bubblewrap can't start a sandbox{said}.", fix)


def _is_apparmor(complaint: str) -> bool:
    if "bwrap" in _proc("self/attr/current"):
        return False  # The profile is loaded, and this is a sandbox that it confines.
    restricts = _proc("sys/kernel/apparmor_restrict_unprivileged_userns") == "1"
    return (
        "uid map: Permission denied" in complaint
        or "RTM_NEWADDR" in complaint
        or (restricts and "namespace failed: Permission denied" in complaint)
    )


def is_in_sandbox() -> bool:
    """Tells whether we are in anyone's sandbox.

    Some allow nesting, so it only explains a failure.
    """
    if SYSTEM == "darwin":
        import ctypes

        return bool(ctypes.CDLL(None).sandbox_check(os.getpid(), None, 0) == 1)
    # As bubblewrap and its kin leave a process: no new privileges, and a single user mapped.
    return "NoNewPrivs:\t1" in _proc("self/status") and _proc("self/uid_map").split()[2:] == ["1"]


def _namespace_switch(complaint: str) -> str:
    """Returns the setting that would allow user namespaces, or "" if a container forbids them."""
    if "ENOSPC" in complaint or _proc("sys/user/max_user_namespaces") == "0":
        return _NAMESPACE_LIMIT
    debians_switch = _proc("sys/kernel/unprivileged_userns_clone")
    if debians_switch != "0" and "Seccomp:\t2" in _proc("self/status"):
        return ""
    return "kernel.unprivileged_userns_clone=1" if debians_switch == "0" else _NAMESPACE_LIMIT


def _proc(name: str) -> str:
    try:
        with open(f"/proc/{name}", errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""
