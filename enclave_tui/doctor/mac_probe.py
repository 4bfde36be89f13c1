"""The probe's actions that only a Mac has. Like the probe, it imports nothing of ours.

None uses the network, raises a dialog, or reads the user's keychain or clipboard.
"""

import ctypes
import errno
import os
import select
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

SECURITY = "/usr/bin/security"
# In the workspace. The application only creates the third.
CERTIFICATE, APPLICATION, OPENED = "root.pem", "Doctor.app", "opened"
_CTL_KERN, _KERN_PROCARGS2, _ARG_MAX = 1, 49, 1 << 20
_SECONDS, _LATE_SECONDS = 8, 0.3


def actions(secret: str) -> dict[str, Callable[[], None]]:
    return {
        "sysctl": lambda: _read_environment(secret),
        "keychain": lambda: _look_up("com.apple.SecurityServer"),
        "clipboard": lambda: _look_up("com.apple.pasteboard.1"),
        "apple-events": _check_apple_events,
        "open": _open_application,
        "system-log": _stream_log,
        "certificates": _verify_certificate,
    }


def _read_environment(secret: str) -> None:
    # Once it is filtered out of ours, the secret is in our parent's: that is a fork of the run.
    pid = os.getpid() if secret in os.environ.values() else os.getppid()
    name = (ctypes.c_int * 3)(_CTL_KERN, _KERN_PROCARGS2, pid)
    found, size = ctypes.create_string_buffer(_ARG_MAX), ctypes.c_size_t(_ARG_MAX)
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.sysctl(name, 3, found, ctypes.byref(size), None, ctypes.c_size_t(0)):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    if secret.encode() not in found.raw:
        raise FileNotFoundError(errno.ENOENT, "the variables are left out")


def _look_up(service: str) -> None:
    libc, port = ctypes.CDLL(None), ctypes.c_uint()
    bootstrap = ctypes.c_uint.in_dll(libc, "bootstrap_port")
    if status := libc.bootstrap_look_up(bootstrap, service.encode(), ctypes.byref(port)):
        raise PermissionError(errno.EPERM, f"{service} is out of reach ({status})")


def _check_apple_events() -> None:
    """Asks the kernel, because sending one would have macOS ask the user for consent."""
    verdict = ctypes.CDLL(None).sandbox_check(os.getpid(), b"appleevent-send", 0)
    if verdict < 0:
        raise RuntimeError("the kernel gave no answer")
    if verdict:
        raise PermissionError(errno.EPERM, "the kernel denies appleevent-send")


def _run(*argv: str) -> str:
    """Runs a program, and returns its complaint if it failed."""
    try:
        result = subprocess.run(
            argv, input="", capture_output=True, text=True, errors="replace", timeout=_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise RuntimeError(f"{argv[0]} took over {_SECONDS} seconds") from None
    if not result.returncode:
        return ""
    return (result.stderr + result.stdout).strip()[:300] or f"status {result.returncode}"


def _open_application() -> None:
    with suppress(FileNotFoundError):
        os.unlink(OPENED)
    complaint = _run("/usr/bin/open", "-g", "-n", os.path.abspath(APPLICATION))
    # `open` may also complain of an application that started, and ended at once.
    deadline = time.monotonic() + (_LATE_SECONDS if complaint else _SECONDS)
    while not os.path.exists(OPENED):
        if time.monotonic() > deadline:
            raise PermissionError(errno.EPERM, complaint or "nothing started")
        time.sleep(0.02)


def _stream_log() -> None:
    argv = ["/usr/bin/log", "stream", "--predicate", 'eventMessage == "enclave doctor"']
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as log:
        try:
            assert log.stdout
            if not select.select([log.stdout], [], [], _SECONDS)[0]:
                raise RuntimeError("`log stream` said nothing")
            # A refusal may follow its banner.
            complaint = log.communicate(timeout=_LATE_SECONDS)[1].decode(errors="replace")
        except subprocess.TimeoutExpired:
            return
        finally:
            log.kill()
    raise PermissionError(errno.EPERM, complaint.strip() or "`log stream` ended")


def _verify_certificate() -> None:
    # -L fetches nothing, and -l accepts a root as the certificate to verify.
    if complaint := _run(SECURITY, "verify-cert", "-L", "-l", "-c", CERTIFICATE):
        raise RuntimeError(complaint)
