"""Connects an agent's own hooks to the run, without touching the user's files."""

import os
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType

from enclave_tui.agents.dialects import EVENTS
from enclave_tui.base.fast_imports import NamedTuple
from enclave_tui.policy.agents import agent_in, program_index
from enclave_tui.policy.policy import Policy

# Each has a module. That has `additions` and `has_hooks_off` if options and variables are all it
# takes, and else its own `wire_command`, `wire_descendants` and `is_wired`.
HOOKED_AGENTS = tuple(EVENTS)
# A shim sets this to the name of the agent that it has given hooks.
_WIRED = "ENCLAVE_HOOKED"


class Wiring(NamedTuple):
    argv: list[str]
    # Variables to add to the command's environment.
    environment: dict[str, str]
    hooked: bool
    notes: tuple[str, ...] = ()
    at_exit: tuple[Callable[[], None], ...] = ()

    def finish(self) -> None:
        for step in self.at_exit:
            step()


class Additions(NamedTuple):
    """What an agent is started with, besides what the user gave it."""

    arguments: list[str]
    variables: dict[str, str]
    hooked: bool
    notes: tuple[str, ...] = ()
    at_exit: tuple[Callable[[], None], ...] = ()
    # The index among the user's arguments at which ours go.
    position: int = 0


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
        wiring = _wire_command(launched, policy, start) or unwired
        # A value given to `env` would replace ours, which has taken it in.
        ours = tuple(f"{name}=" for name in wiring.environment)
        wiring.argv[: len(start.program)] = (w for w in start.program if not w.startswith(ours))
    for name in agents:
        if name != launched:
            later = _wire_descendants(name, policy)
            wiring.environment.update(later.environment)
            wiring = wiring._replace(at_exit=wiring.at_exit + later.at_exit)
    return wiring


def started_agent(policy: Policy, argv: Sequence[str], environment: Mapping[str, str]) -> str:
    """Returns "hooked" or "unhooked" for a command that starts an agent, and else "".

    Only its hooks would review what an agent runs, once it has passed an approval on.
    """
    if not (name := agent_in(argv)):
        return ""
    start = _start(argv, environment)
    wired = start and name in HOOKED_AGENTS and _is_wired(name, policy, start)
    return "hooked" if wired else "unhooked"


def _wire_command(agent: str, policy: Policy, start: Start) -> Wiring | None:
    module, given = _module(agent), start.arguments
    if hasattr(module, "wire_command"):
        own: Wiring | None = module.wire_command(policy, start)
        return own
    more: Additions = module.additions(policy, start)
    argv = [*start.program, *given[: more.position], *more.arguments, *given[more.position :]]
    return Wiring(argv, more.variables, more.hooked, more.notes, more.at_exit)


def _wire_descendants(agent: str, policy: Policy) -> Wiring:
    """Wires an agent that the command starts later."""
    import shlex

    from enclave_tui.agents.hook_parts import write_shim

    if hasattr(module := _module(agent), "wire_descendants"):
        return Wiring([], module.wire_descendants(policy), hooked=False)
    more: Additions = module.additions(policy, Start([agent], [], dict(policy.environment)))
    variables = more.variables | ({_WIRED: agent} if more.hooked else {})
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    path = write_shim(policy, agent, more.arguments, lines)
    return Wiring([], path, hooked=False, at_exit=more.at_exit)


def _is_wired(agent: str, policy: Policy, start: Start) -> bool:
    if hasattr(module := _module(agent), "is_wired"):
        return bool(module.is_wired(policy, start))
    return start.environment.get(_WIRED) == agent and not module.has_hooks_off(policy, start)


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
