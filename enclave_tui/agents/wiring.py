"""Connects an agent's own hooks to the run, without touching the user's files."""

import os
from collections.abc import Mapping, Sequence
from types import ModuleType

from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.policy.agents import agent_in, program_index
from enclave_tui.policy.installation import launcher_folder
from enclave_tui.policy.policy import Policy

# Each has a module with `wire_command`, `wire_descendants` and `is_wired`.
HOOKED_AGENTS = ("claude", "opencode")
# Extra time for a busy machine, after the judge and the user have both used all of theirs.
_SPARE_SECONDS = 30


class Wiring(NamedTuple):
    argv: list[str]
    # Variables to add to the command's environment.
    environment: dict[str, str]
    hooked: bool


class Start(NamedTuple):
    """A command that starts an agent."""

    # The words up to and including the one that names the agent.
    program: list[str]
    arguments: list[str]
    # What the agent will see.
    environment: dict[str, str]


def wire(policy: Policy, command: Sequence[str]) -> Wiring:
    unwired = Wiring(list(command), {}, hooked=False)
    agents = [name for name in policy.agents if name in HOOKED_AGENTS]
    if not (agents and (policy.reviews or policy.sandboxed)):
        return unwired
    # A sandbox can't save its bytecode, and would compile it for every command.
    import enclave_tui.agents.hook_client  # noqa: F401

    launched, wiring = agent_in(command), unwired
    if launched in agents and (start := _start(command, policy.environment)):
        wiring = _module(launched).wire_command(policy, start) or unwired
        # A value given to `env` would replace ours, which has taken it in.
        ours = tuple(f"{name}=" for name in wiring.environment)
        wiring.argv[: len(start.program)] = (w for w in start.program if not w.startswith(ours))
    for name in agents:
        if name != launched:
            wiring.environment.update(_module(name).wire_descendants(policy))
    return wiring


def started_agent(policy: Policy, argv: Sequence[str], environment: Mapping[str, str]) -> str:
    """Returns "hooked" or "unhooked" for a command that starts an agent, and else "".

    Only its hooks would review what an agent runs, once it has passed an approval on.
    """
    if not (name := agent_in(argv)):
        return ""
    start = _start(argv, environment)
    wired = start and name in HOOKED_AGENTS and _module(name).is_wired(policy, start)
    return "hooked" if wired else "unhooked"


def hook_command(agent: str) -> list[str]:
    return [f"{launcher_folder()}/enclave", "hook", agent]


def hook_variables(policy: Policy) -> dict[str, str]:
    """Returns the variables for `enclave hook`, set where no settings file can change them."""
    return {
        "ENCLAVE_UNBOXEXEC_SOCK": policy.environment["ENCLAVE_UNBOXEXEC_SOCK"],
        "ENCLAVE_HOOK_MODE": policy.settings["guard.mode"],
        "ENCLAVE_HOOK_SECONDS": str(hook_seconds(policy)),
    }


def hook_seconds(policy: Policy) -> int:
    """Returns how long a hook waits for the run."""
    settings = policy.settings
    return int(settings["guard.ask_timeout"] + settings["judge.timeout"]) + _SPARE_SECONDS


def is_on(value: object) -> bool:
    """Tells whether a variable switches something on. A doubtful value counts as on."""
    return str(value or "").strip().lower() not in ("", "0", "false", "no", "off")


def _module(agent: str) -> ModuleType:
    from importlib import import_module

    return import_module(f"enclave_tui.agents.hook_{agent}")


def _start(command: Sequence[str], environment: Mapping[str, str]) -> Start | None:
    """Splits an agent's command, or returns None if a wrapper may drop what we add."""
    index = program_index(command)
    variables, wrapper = dict(environment), ""
    for word in command[:index]:
        if os.path.basename(word) in ("env", "npm", "npx", "nice", "caffeinate", "time"):
            wrapper = os.path.basename(word)
        elif wrapper == "env" and word.startswith("-") and word != "--":
            return None
        elif wrapper == "env" and "=" in word:
            name, _, variables[name] = word.partition("=")
    # `npm exec` takes every option before a -- for its own.
    if wrapper == "npm" and "--" not in command[:index]:
        return None
    return Start(list(command[: index + 1]), list(command[index + 1 :]), variables)
