"""Works out the variables that a command starts with."""

import os
from collections.abc import Mapping, Sequence

from enclave_tui.base import data
from enclave_tui.policy.installation import browser_folder, launcher_folder, pnpm_folder
from enclave_tui.policy.needs import Needs
from enclave_tui.policy.policy import Policy
from enclave_tui.settings.settings import Settings
from enclave_tui.settings.validate import OWNED_VARIABLES


def environment(settings: Settings, needs: Sequence[Needs], run_folder: str) -> dict[str, str]:
    variables: dict[str, str] = {}
    if settings["sandbox.enabled"]:
        lists = data.load("builtin/environment")
        variables |= _from_host(lists["passed"]) | _without_secrets(lists)
        if settings["network.mode"] == "open":
            variables |= {k: v for k, v in _from_host(lists["proxies"]).items() if "@" not in v}
        variables |= {"HOME": os.path.expanduser("~"), "TMPDIR": f"{run_folder}/tmp"}
        variables["XDG_RUNTIME_DIR"] = variables["TMPDIR"]
        variables["BROWSER"] = f"{browser_folder()}/xdg-open"
        for each in needs:
            variables |= _from_host(each.passed) | each.variables
        # A pattern such as P* must not bring back what the sandbox owns.
        for name, value in _from_host(settings["env.pass"]).items():
            if name not in OWNED_VARIABLES and not name.startswith("ENCLAVE_"):
                variables[name] = value
        variables["ENCLAVE_SANDBOX"] = "1"
    else:
        variables |= os.environ
    # Whatever env.pass or an agent asks for, the judge's key is not the command's.
    variables.pop(judges_own_key(settings), None)
    variables |= settings["env.set"]
    ours = [launcher_folder(), *([browser_folder()] if settings["sandbox.enabled"] else ())]
    if settings["sandbox.enabled"] and "ENCLAVE_PNPM" in variables:
        ours.append(pnpm_folder())
    variables["PATH"] = ":".join([*ours, variables.get("PATH") or os.defpath])
    variables["ENCLAVE_UNBOXEXEC_SOCK"] = f"{run_folder}/unboxexec.sock"
    variables["ENCLAVE_CONFIG"] = f"{run_folder}/config.toml"
    return variables


def judges_own_key(settings: Settings) -> str:
    """Returns the name of the variable that only the judge may have, or ""."""
    return "" if settings["judge.share_key"] else str(settings["judge.api_key_env"])


def withheld_key(settings: Settings, needs: Sequence[Needs]) -> list[str]:
    """Returns a note if the command is denied a key that it wants, because it is the judge's."""
    key = judges_own_key(settings)
    wanted = [*settings["env.pass"], *(name for each in needs for name in each.passed)]
    if not key or key in settings["env.set"] or key not in _from_host(wanted):
        return []
    return [
        f"{key} is the judge's key, so the command doesn't get it. "
        "If it needs one, name another variable in judge.api_key_env, or set judge.share_key."
    ]


def _without_secrets(lists: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Returns the host's flags, unless they define a secret, and its registries without logins."""
    flags, registries = _from_host(lists["flags"]), _from_host(lists["registries"])
    registries |= {
        name: value
        for name, value in _from_host(["CARGO_REGISTRIES_*"]).items()
        if name.endswith(("_INDEX", "_PROTOCOL"))
    }
    if not flags and not registries:
        return {}
    from enclave_tui.policy.home.secret_text import cleaned, defines_secret

    kept = {name: value for name, value in flags.items() if not defines_secret(value)}
    return kept | {name: text for name, value in registries.items() if (text := cleaned(value))}


def prepended_options(policy: Policy, options: Mapping[str, str]) -> dict[str, str]:
    """Returns variables with our options before the user's, except those that env.set empties."""
    return {
        name: f"{ours} {policy.environment.get(name, '')}".strip()
        for name, ours in options.items()
        if ours and policy.settings["env.set"].get(name) != ""
    }


def _from_host(names: Sequence[str]) -> dict[str, str]:
    prefixes = tuple(name[:-1] for name in names if name.endswith("*"))
    present, whole = os.environ if names else (), set(names)
    return {
        name: os.environ[name] for name in present if name in whole or name.startswith(prefixes)
    }
