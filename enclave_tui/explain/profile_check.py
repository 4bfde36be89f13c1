"""Lint with what this machine knows: its secrets, its sockets and what a launch would say."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from enclave_tui.base import data, locations
from enclave_tui.base.errors import EnclaveError, SettingsError
from enclave_tui.base.files import read_text
from enclave_tui.base.paths import is_within
from enclave_tui.decision.grants import GrantStore
from enclave_tui.policy.needs import expand
from enclave_tui.policy.policy import USUAL_PROXY_PORT, Policy
from enclave_tui.policy.rules import Access
from enclave_tui.sandbox.macos import seatbelt
from enclave_tui.sandbox.macos.seatbelt_proof import prove_boundary
from enclave_tui.sbpl.evaluate import evaluate
from enclave_tui.sbpl.lint import lint
from enclave_tui.sbpl.model import Finding, Rule
from enclave_tui.settings.settings import PROFILE_KEYS, Layer, Settings

# Whoever reaches one of these can start a container with the whole disk in it.
_SOCKETS = (
    "/private/var/run/docker.sock",
    "~/.docker/run/docker.sock",
    "~/.colima/default/docker.sock",
    "~/.orbstack/run/docker.sock",
)
_NOTE = re.compile(r"custom profile, line (\d+): (.*)", re.DOTALL)


def read_profile(path: str) -> str:
    text = read_text(path)
    if text is None:
        raise EnclaveError(f"There is no file {path}. Check the path.")
    return text


def default_parameters(workspace: str) -> dict[str, str]:
    # As a Mac spells it, like the profile that is shown.
    run_folder = re.sub("^/tmp/", "/private/tmp/", locations.run_folder("preview"))
    places = {"WORKDIR": workspace, "HOME": locations.home(), "RUNDIR": run_folder}
    return places | {"PROXY_PORT": str(USUAL_PROXY_PORT)}


def next_policy(settings: Settings, command: Sequence[str], system: str) -> Policy:
    return GrantStore(settings.workspace).policy(settings, command, system=system)


def with_profile(settings: Settings, text: str | None) -> Settings:
    """Return the settings with a sandbox and this custom profile, or a generated one for None."""
    profile = dict.fromkeys(PROFILE_KEYS, "") if text is None else {"sandbox_profile": text or ";"}
    layer = Layer("flags", "", {**profile, "sandbox.enabled": True})
    return Settings(settings.workspace, [*settings.layers, layer])


def check_file(text: str, parameters: Mapping[str, str], folder: str | None) -> list[Finding]:
    """Lint a profile that stands alone."""
    secrets, sockets = _secrets_and_sockets(parameters["HOME"])
    return lint(text, parameters, folder=folder, secrets=secrets, sockets=sockets, resolved=_ours())


def _ours() -> tuple[str, str]:
    """Return our own folders, which an exported profile spells as this machine does."""
    return locations.control_folder(), locations.temporary_root()


def appended_rules(appended: str, parameters: Mapping[str, str]) -> Sequence[Rule]:
    return evaluate(f"(version 1){appended}", parameters).rules


def check_custom(
    text: str, appended: Sequence[Rule], parameters: Mapping[str, str]
) -> list[Finding]:
    """Lint a custom profile. The appended rules hide secrets and sockets, whatever it says."""
    return lint(text, parameters, final=True, appended=appended, resolved=_ours())


def check_generated(policy: Policy, parameters: Mapping[str, str]) -> list[Finding]:
    if not policy.sandboxed:
        return []
    secrets, sockets = _secrets_and_sockets(policy.home)
    # What the settings open by name is no accident.
    secrets = [path for path in secrets if policy.access(path) is Access.HIDDEN]
    sockets = [path for path in sockets if not any(is_within(path, s) for s in policy.sockets)]
    text = seatbelt.profile(policy)
    return lint(text, parameters, secrets=secrets, sockets=sockets, final=True, generated=True)


def launch(
    settings: Settings, command: Sequence[str], system: str
) -> tuple[Policy | None, list[Finding]]:
    """Return the Policy that a launch would have, and what it would drop or stop for."""
    try:
        policy = next_policy(settings, command, system)
        if policy.runs_custom_profile:
            prove_boundary(policy)
    except EnclaveError as error:
        line, problem = 1, str(error)
        if isinstance(error, SettingsError) and (error.line or error.source == "sandbox_profile"):
            line, problem = error.line or 1, error.problem
        return None, [Finding(line, 1, "error", "launch", f"the launch would stop: {problem}")]
    return policy, dropped(policy)


def dropped(policy: Policy) -> list[Finding]:
    placed = filter(None, map(_NOTE.fullmatch, policy.notes))
    return [Finding(int(note[1]), 1, "warning", "launch", note[2]) for note in placed]


def has_errors(findings: Sequence[Finding]) -> bool:
    return any(each.severity == "error" for each in findings)


@lru_cache(maxsize=4)
def _secrets_and_sockets(home: str) -> tuple[list[str], list[str]]:
    """List the built-in secrets and the sockets, in a home that may be another machine's."""
    ours = locations.home()
    secrets = (path for entry in data.load("builtin/paths")["secrets"] for path in expand(entry))
    moved = (home + path[len(ours) :] if is_within(path, ours) else path for path in secrets)
    sockets = [os.path.join(home, path.removeprefix("~/")) for path in _SOCKETS]
    return list(dict.fromkeys(moved)), sockets
