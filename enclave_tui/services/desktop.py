"""Shows a notification on the desktop."""

import html
import os
import subprocess
from contextlib import suppress

from enclave_tui.base.paths import programs_named, real_path, safe_search_path
from enclave_tui.base.system import SYSTEM, System
from enclave_tui.policy.policy import Policy

_SCRIPT = ("on run argv", 'display notification (item 1 of argv) with title "enclave"', "end run")


def notifier_command(system: System, line: str) -> list[str]:
    """Return a command that shows the line as it is, and never as an option, script or markup."""
    if system == "darwin":
        return ["osascript", *(word for step in _SCRIPT for word in ("-e", step)), "--", line]
    # notify-send expands backslashes in a body, and the desktop then reads it as markup.
    body = html.escape(line, quote=False).replace("\\", "\\\\")
    return ["notify-send", "--app-name=enclave", "--", "enclave", body]


def notify_desktop(policy: Policy, line: str) -> None:
    """Start the system's notifier, if it has one that the sandbox can't have replaced."""
    name, *words = notifier_command(SYSTEM, line)
    search_path = safe_search_path(policy.can_influence)
    found = (each for each in programs_named(name, search_path) if not policy.can_influence(each))
    if program := next(found, None):
        nothing = subprocess.DEVNULL
        with suppress(OSError):
            subprocess.Popen(
                [real_path(program), *words],
                cwd="/",
                env=os.environ | {"PATH": search_path},
                stdin=nothing,
                stdout=nothing,
                stderr=nothing,
                start_new_session=True,
            )
