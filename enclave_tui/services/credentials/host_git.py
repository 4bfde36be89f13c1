"""The user's own git settings on the host, which no workspace has a say in."""

import os
import re
from collections.abc import Iterable

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import short_path
from enclave_tui.policy.git_config import global_config
from enclave_tui.policy.policy import Policy
from enclave_tui.run.supervisor import Run
from enclave_tui.services.credentials.source import host_output

# Git finds no repository, and nothing prompts on the terminal, which the sandbox can read.
VARIABLES = {"GIT_DIR": os.devnull, "GIT_TERMINAL_PROMPT": "0", "GPG_TTY": ""}
_PATH = re.compile(r"""(?<![\w:/.])(?:~|\$HOME|\$\{HOME\})?/[^\s"';|&)]+""")


async def settings(run: Run, *query: str) -> list[str]:
    """Returns the values that `git config` finds for a query."""
    refuse_steering(run.policy, global_config().files)
    command = ["git", "config", "--null", *query]
    output = await host_output(run, command, more=VARIABLES, statuses=(0, 1))
    return os.fsdecode(output).split("\0")[:-1]


def refuse_steering(policy: Policy, paths: Iterable[str]) -> None:
    """Raises if the sandbox could change one of the files that decide what the host runs."""
    for path in paths:
        if os.path.isabs(path) and not path.startswith("/dev/") and policy.can_influence(path):
            raise EnclaveError(
                f"The host's login wasn't used, because this run could change {short_path(path)}. "
                "Keep it outside the places that a run can write."
            )


def paths_in(command: str) -> list[str]:
    """Returns the paths that a command line names."""
    return [os.path.expanduser(os.path.expandvars(each)) for each in _PATH.findall(command)]
