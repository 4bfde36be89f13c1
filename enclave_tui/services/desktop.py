"""Shows a notification on the desktop."""

import os
import subprocess
from contextlib import suppress

from enclave_tui.base.paths import programs_named, real_path, safe_search_path
from enclave_tui.policy.policy import Policy
from enclave_tui.process.desktop import notifier_command


def notify_desktop(policy: Policy, line: str) -> None:
    """Start the system's notifier, if it has one that the sandbox can't have replaced."""
    name, *words = notifier_command(policy.system, line)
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
