"""Prepares a judge's or a credential's program. It runs on the host, so no run may steer it."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_program, is_within, programs_named, resolve, safe_search_path
from enclave_tui.base.text import short_path
from enclave_tui.judge.setup import Setup
from enclave_tui.policy.policy import Policy

# Safe mode drops CLAUDE.md, memory, hooks and plugins, some of which a sandboxed Claude can write.
_CLAUDE_FLAGS = (
    *("--print", "--output-format=text", "--tools=", "--disallowed-tools=*", "--safe-mode"),
    *("--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence"),
)


class Invocation(NamedTuple):
    argv: list[str]
    environment: dict[str, str]
    stdin: str


def host_program(
    policy: Policy, command: Sequence[str], title: str, key: str
) -> tuple[list[str], dict[str, str]]:
    """Returns the words and variables to start a command with. Errors use its title and key."""
    environment = _environment(policy)
    name, *arguments = map(os.path.expanduser, command)
    program = _find(name, environment["PATH"], title, key)
    paths = [word.partition("=")[2] if word.startswith("-") else word for word in arguments]
    for path in (program, _interpreter(program), *paths):
        if os.path.isabs(path) and _is_exposed(policy, path):
            raise EnclaveError(
                f"{title} wasn't started, because this run could change {short_path(path)}. "
                f"Keep what {key} names outside the places that a run can write."
            )
    return [program, *arguments], environment


def invocation(setup: Setup, policy: Policy, instructions: str, request: str) -> Invocation:
    argv, environment = host_program(policy, setup.command, "The judge's program", "judge.command")
    if not _is_claude(setup.command):
        return Invocation(argv, environment, f"{instructions}\n\n{request}\n")
    model = [f"--model={setup.model}"] if setup.model else []
    argv += [*_CLAUDE_FLAGS, *model, f"--system-prompt={instructions}"]
    return Invocation(argv, environment, request)


def _is_claude(command: tuple[str, ...]) -> bool:
    """Tells whether the program is Claude Code, even behind `env`. `--model claude` is not."""
    words = pairwise(("", *command))
    return any(os.path.basename(word) == "claude" and before[:1] != "-" for before, word in words)


def _find(name: str, search_path: str, title: str, key: str) -> str:
    if "/" not in name:
        if found := next(programs_named(name, search_path), None):
            return found
        problem = "is not on PATH, outside the places that this run can write"
    elif not os.path.isabs(name):
        problem = "is a relative path, which would lead into the workspace"
    elif is_program(name):
        return name
    else:
        problem = "is not an executable file"
    raise EnclaveError(f"{title}, {short_path(name)}, {problem}. Check {key}.")


def _interpreter(program: str) -> str:
    try:
        with open(program, "rb") as file:
            named = re.match(rb"#![ \t]*(\S+)", file.read(4096))
    except PermissionError:
        return ""  # Then it is no script.
    return os.fsdecode(named[1]) if named else ""


def _is_project(policy: Policy) -> bool:
    """Tells a project from the home folder, where a host run may start and programs live."""
    return not is_within(policy.home, policy.workspace)


def _is_exposed(policy: Policy, path: str) -> bool:
    real, links = resolve(path)
    in_workspace = any(is_within(place, policy.workspace) for place in (real, *links))
    return (in_workspace and _is_project(policy)) or policy.can_influence(path)


def _environment(policy: Policy) -> dict[str, str]:
    """Returns our variables, without those that lead into the workspace, such as PYTHONPATH."""
    mention = re.compile(re.escape(policy.workspace) + r"(?![\w.-])")
    environment = {
        name: value
        for name, value in os.environ.items()
        if not (_is_project(policy) and mention.search(value))
    }
    search_path = safe_search_path(lambda folder: _is_exposed(policy, folder))
    return environment | {"PATH": search_path, "PWD": "/"}
