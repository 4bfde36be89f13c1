"""Reads the programs that an agent starts when its hooks are off, so that review stays usable.

This applies only to what the agent's own process starts. What is not recognised is reviewed like
any other command.
"""

import os
import re
import shlex
from collections.abc import Sequence

# These agents run a model's commands only through a shell.
_SHELL_ONLY = ("claude", "opencode")
_OWN_TOOLS = ("git", "rg")
_EVAL = " && eval "
_LINE = re.compile(r"""((?:'[^']*'|"'")+)(?: < /dev/null)? && pwd -P >\| [\w/.-]+""")
_SNAPSHOT = "\\builtin echo '--- claude-code-snapshot-started ---'\n"


def is_own_work(agent: str, argv: Sequence[str]) -> bool:
    """Tells whether a command is the agent's housekeeping, which no hook would have seen."""
    if agent in _SHELL_ONLY and os.path.basename(argv[0]) in _OWN_TOOLS:
        return True
    script = _claudes_script(agent, argv)
    lists_variables = script.startswith("{ 'eval' 'case ") and script.endswith("; } && env")
    return lists_variables or script.lstrip().startswith(_SNAPSHOT)


def models_line(agent: str, argv: Sequence[str]) -> str | None:
    """Extracts the model's command from the long script that Claude Code wraps it in."""
    quoted = _LINE.fullmatch(_claudes_script(agent, argv).partition(_EVAL)[2])
    return shlex.split(quoted[1])[0] if quoted else None


def _claudes_script(agent: str, argv: Sequence[str]) -> str:
    is_shell = os.path.basename(argv[0]) in ("bash", "zsh")
    runs_text = list(argv[1:-1]) in (["-c"], ["-c", "-l"])
    return argv[-1] if agent == "claude" and is_shell and runs_text else ""
