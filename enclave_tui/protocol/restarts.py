"""What a run's clients know of a restart, and tell the user before one."""

import os
from typing import Literal

from enclave_tui.base.text import shortened, visible
from enclave_tui.policy.agents import agent_in, started_program
from enclave_tui.protocol.directory import RunInfo

# "restart" says that it takes one, which hasn't begun. A grant for always is saved even so.
Outcome = Literal["widened", "restarting", "restart"]


def restart_notice(run: RunInfo) -> str:
    """Say what allowing does to a run that can't be widened."""
    name = agent_in(run.command) or os.path.basename(started_program(run.command))
    name = visible(shortened(name, 40)) or "the command"
    match run.restart:
        case "resume":
            return f"Allowing restarts {name}, and resumes its conversation."
        case "rerun":
            return f"Allowing ends {name}, and starts it from the beginning."
    return "It holds from the next run on, so allow it always."
