"""Opens a link in the user's own browser."""

import os
import shlex
import sys

from enclave_tui.base.errors import EnclaveError
from enclave_tui.guard.host_command import resolve_command
from enclave_tui.policy.policy import Policy
from enclave_tui.run.host_process import HostProcess
from enclave_tui.run.supervisor import Run

# An opener may become the browser, which must outlive the login and the run.
_IN_BACKGROUND = '"$@" </dev/null >/dev/null 2>&1 &'
_SECONDS = 20


async def open_in_browser(run: Run, url: str) -> bool:
    """False when this machine has no browser to start."""
    argv = browser_command(run.policy, url)
    if not argv:
        return False
    shell = ["/bin/sh", "-c", _IN_BACKGROUND, "sh", *argv]
    command = resolve_command(run.policy, shell, "/", {}, _SECONDS)
    process = HostProcess(run.policy, run.id, command, hold=False)
    for descriptor in (process.stdin, process.stdout, process.stderr):
        os.close(descriptor)
    return await process.wait() == 0


def browser_command(policy: Policy, url: str) -> list[str]:
    """The first in the host's BROWSER, then the system's opener, that no sandbox could change."""
    candidates = os.environ.get("BROWSER", "").split(":")
    if sys.platform == "darwin":
        candidates.append("/usr/bin/open")
    elif os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"}:
        candidates += ["xdg-open", "/usr/bin/xdg-open", "wslview"]
    for candidate in candidates:
        try:
            name, *words = [candidate] if os.path.isfile(candidate) else shlex.split(candidate)
            command = resolve_command(policy, [name], "/", {}, 0)
        except (ValueError, EnclaveError):
            continue
        # A word such as `firefox %s` within `sh -c` would let a link's text run as a command.
        if not command.digest and not any("%s" in word and word != "%s" for word in words):
            return [name, *(url if w == "%s" else w for w in words), *[url] * ("%s" not in words)]
    return []
