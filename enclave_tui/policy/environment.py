"""Works out the variables that a command starts with."""

import os
from collections.abc import Sequence

from enclave_tui.base import data
from enclave_tui.policy.installation import browser_folder, launcher_folder
from enclave_tui.policy.needs import Needs
from enclave_tui.settings.settings import Settings
from enclave_tui.settings.validate import OWNED_VARIABLES


def environment(settings: Settings, needs: Sequence[Needs], run_folder: str) -> dict[str, str]:
    variables: dict[str, str] = {}
    if settings["sandbox.enabled"]:
        lists = data.load("builtin/environment")
        variables |= _from_host(lists["passed"])
        if settings["network.mode"] == "open":
            variables |= {k: v for k, v in _from_host(lists["proxies"]).items() if "@" not in v}
        variables |= {"HOME": os.path.expanduser("~"), "TMPDIR": f"{run_folder}/tmp"}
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
    variables.pop(settings["judge.api_key_env"], None)
    variables |= settings["env.set"]
    ours = [launcher_folder(), *([browser_folder()] if settings["sandbox.enabled"] else ())]
    variables["PATH"] = ":".join([*ours, variables.get("PATH") or os.defpath])
    variables["ENCLAVE_UNBOXEXEC_SOCK"] = f"{run_folder}/unboxexec.sock"
    variables["ENCLAVE_CONFIG"] = f"{run_folder}/config.toml"
    return variables


def withheld_key(settings: Settings, needs: Sequence[Needs]) -> list[str]:
    """Returns a note if the command is denied a key that it wants, because it is the judge's."""
    key = settings["judge.api_key_env"]
    wanted = [*settings["env.pass"], *(name for each in needs for name in each.passed)]
    if not key or key in settings["env.set"] or key not in _from_host(wanted):
        return []
    return [
        f"{key} is the judge's key, so the command doesn't get it. "
        "If it needs one, name another variable in judge.api_key_env."
    ]


def _from_host(names: Sequence[str]) -> dict[str, str]:
    prefixes = tuple(name[:-1] for name in names if name.endswith("*"))
    present = os.environ if names else ()
    return {
        name: os.environ[name] for name in present if name in names or name.startswith(prefixes)
    }
