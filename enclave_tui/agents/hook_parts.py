"""What the agents' hooks share: their commands, the check that they loaded, and a shim on PATH."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence

from enclave_tui.agents.dialects import EVENTS
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import Any, NamedTuple
from enclave_tui.base.files import read_text
from enclave_tui.base.paths import programs_named
from enclave_tui.policy.installation import launcher_folder
from enclave_tui.policy.policy import Policy

# Extra time for a busy machine, after the judge and the user have both used all of theirs.
_SPARE_SECONDS = 30
_QUICK_SECONDS = 10
_CRASHED = "enclave did not let this command run: its hook failed."
_NOT_LOADED = (
    "enclave did not let this command run: {agent} has not loaded the hooks that review it. "
    "Tell the user to correct any invalid setting, or to start it with its hooks off."
)
_COMMENT = r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/'
_TRAILING_COMMA = r'("(?:[^"\\]|\\.)*")|,(?=\s*[]}])'


class Hook(NamedTuple):
    event: str
    matcher: str
    # A line for any shell, fish included.
    command: str
    seconds: int

    def group(self, **more: object) -> dict[str, Any]:
        """Returns the hook in Claude Code's shape, which Codex and Gemini have adopted."""
        handler = {"type": "command", "command": self.command, "timeout": self.seconds, **more}
        return {"matcher": self.matcher, "hooks": [handler]}


def hooks(policy: Policy, agent: str) -> Iterator[Hook]:
    """Yields a hook for each of the agent's events that this run has a use for."""
    assignments = [f"{name}={shlex.quote(text)}" for name, text in hook_variables(policy).items()]
    call = " ".join([*assignments, shlex.join(hook_command(agent))])
    quietly, mark = f"{call} >/dev/null 2>&1 || true", f"true >{_mark(policy, agent)}"
    for event, (role, matcher) in EVENTS[agent].items():
        seconds = _QUICK_SECONDS
        if role == "review" and policy.reviews:
            # Only status 2 with a reason blocks in every agent, and a time-out lets the command
            # through. So the hook gives up first, and every failure becomes a 2 with a reason.
            line = f"{mark}; {call} || {{ [ $? = 2 ] || echo {_CRASHED} >&2; exit 2; }}"
            seconds = hook_seconds(policy) + _SPARE_SECONDS
        elif role == "review" and policy.takes_checkpoints:
            # The run only takes a checkpoint, and a failure to do that holds nothing back.
            line, seconds = quietly, hook_seconds(policy)
        elif role == "report" and policy.sandboxed:
            line = call
        elif role not in ("review", "report"):
            # The mark is left at the start too, for the commands that the user types.
            line = f"{mark}; {quietly}" if policy.reviews else quietly
        else:
            continue
        yield Hook(event, matcher, shlex.join(["/bin/sh", "-c", line]), seconds)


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


def _mark(policy: Policy, agent: str) -> str:
    return shlex.quote(f"{policy.run_folder}/tmp/.{agent}-has-hooks")


def loaded_check(policy: Policy, agent: str, sign: str, script: str) -> str:
    """Returns a line that ends a shell unless a hook has run. `script` expands to its command."""
    passes = [f"[ -e {_mark(policy, agent)} ]"]
    if sign:
        # The hooks are started by a shell too.
        passes += [f'[ -z "${{{sign}-}}" ]', f'[[ "{script}" = *-has-hooks* ]]']
    refusal = f"{{ echo '{_NOT_LOADED.format(agent=agent)}' >&2; exit 126; }}"
    return " || ".join([*passes, refusal])


def write_prelude(
    policy: Policy, agent: str, variable: str, environment: Mapping[str, str], sign: str = ""
) -> dict[str, str]:
    """Writes a script that stops a command unless a hook has run, as agents drop hooks silently.

    Returns `variable`, which makes a shell read it. If that is every shell, `sign` is a variable
    that the agent sets for its own commands. The script goes on to the user's own.
    """
    if not policy.reviews:
        return {}
    path, own = f"{policy.run_folder}/{agent}-prelude.sh", environment.get(variable)
    script = "${BASH_EXECUTION_STRING-}${ZSH_EXECUTION_STRING-}"
    lines, value = [loaded_check(policy, agent, sign, script)], path
    if variable == "ZDOTDIR":
        value = f"{policy.run_folder}/{agent}-zsh"
        lines.append(f"ZDOTDIR={shlex.quote(own)}" if own else "unset ZDOTDIR")
        path, own = f"{value}/.zshenv", f"{own or policy.home}/.zshenv"
    if own:
        own = shlex.quote(os.path.join(policy.workspace, own))
        lines.append(f"[ ! -r {own} ] || . {own}")
    write_file(path, "\n".join(lines) + "\n")
    return {variable: value}


def write_shim(
    policy: Policy, agent: str, arguments: Sequence[str], lines: Iterable[str]
) -> dict[str, str]:
    """Puts a script first on PATH that runs `lines`, and then `$real` with our arguments."""
    search_path, folder = policy.environment["PATH"], f"{policy.run_folder}/bin"
    if not (program := next(programs_named(agent, search_path), None)):
        return {}
    start = f'exec "$real" {shlex.join(arguments)} "$@"\n'
    text = "\n".join(["#!/bin/sh", f"real={shlex.quote(program)}", *lines, start])
    write_file(f"{folder}/{agent}", text)
    os.chmod(f"{folder}/{agent}", 0o700)
    return {"PATH": f"{folder}:{search_path}"}


def write_file(path: str, text: str) -> None:
    """Writes a file in the run's folder, which no sandbox has seen yet."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w", errors="surrogateescape") as file:
        file.write(text)


def options_in(arguments: list[str]) -> list[str]:
    return arguments[: arguments.index("--")] if "--" in arguments else arguments


def is_on(value: object) -> bool:
    """Tells whether a variable switches something on. A doubtful value counts as on."""
    return str(value or "").strip().lower() not in ("", "0", "false", "no", "off")


def parse_json(text: str) -> Any:
    """Parses JSON that may have comments and trailing commas. Raises ValueError."""
    for extra in (_COMMENT, _TRAILING_COMMA):
        text = re.sub(extra, r"\1", text, flags=re.DOTALL)
    return json.loads(text)


def read_settings(path: str) -> Any:
    """Returns an agent's JSON or TOML file. A broken one counts as empty: the agent reports it."""
    try:
        if not (text := read_text(path)):
            return {}
        if not path.endswith(".toml"):
            return parse_json(text)
        import tomllib

        return tomllib.loads(text)
    except (EnclaveError, ValueError, RecursionError):
        return {}


def setting(settings: Any, *keys: str) -> Any:
    """Returns a nested value, or None."""
    for key in keys:
        settings = settings.get(key) if type(settings) is dict else None
    return settings
