"""Gives Copilot its hooks as a plugin in the run's folder."""

import json
import os
import shlex

from enclave_tui.agents import hook_parts as parts
from enclave_tui.agents.wiring import Additions, Start
from enclave_tui.base.paths import programs_named
from enclave_tui.policy.policy import Policy

_MANIFEST = {"name": "enclave-run", "version": "1.0.0", "hooks": "hooks.json"}
_PROJECT_FOLDERS = (".github/copilot", ".claude")
_MANAGED_FOLDERS = ("/etc/github-copilot", "/Library/Application Support/GitHubCopilot")
_SWITCHES = ("disableAllHooks", "allowManagedHooksOnly")
_SHELL = "COPILOT_BASH_PATH"
# Where it looks without that variable.
_BASH_FOLDERS = "/bin:/usr/bin:/usr/local/bin:/run/current-system/sw/bin"


def additions(policy: Policy, start: Start) -> Additions:
    if has_hooks_off(policy, start):
        return Additions([], {}, hooked=False)
    hooks = {}
    for hook in parts.hooks(policy, "copilot"):
        handler = {"type": "command", "bash": hook.command, "timeoutSec": hook.seconds}
        hooks[hook.event] = [handler | ({"matcher": hook.matcher} if hook.matcher else {})]
    folder = f"{policy.run_folder}/copilot-plugin"
    parts.write_file(f"{folder}/plugin.json", json.dumps(_MANIFEST))
    parts.write_file(f"{folder}/hooks.json", json.dumps({"version": 1, "hooks": hooks}))
    return Additions([f"--plugin-dir={folder}"], _checking_shell(policy, start), hooked=True)


def _checking_shell(policy: Policy, start: Start) -> dict[str, str]:
    """Names a bash that runs no command unless a hook has run. Copilot drops BASH_ENV."""
    if not (policy.reviews and (bash := next(programs_named("bash", _BASH_FOLDERS), ""))):
        return {}
    path = f"{policy.run_folder}/bin/copilot-shell/bash"
    check = parts.loaded_check(policy, "copilot", "COPILOT_AGENT_SESSION_ID", "$*")
    real = shlex.quote(start.environment.get(_SHELL) or bash)
    # With -p, this script itself reads no start-up file and imports no function.
    parts.write_file(path, f'#!{bash} -p\n{check}\nexec {real} "$@"\n')
    os.chmod(path, 0o700)
    return {_SHELL: path}


def has_hooks_off(policy: Policy, start: Start) -> bool:
    home = start.environment.get("COPILOT_HOME") or f"{policy.home}/.copilot"
    # The sandbox's own folder may not have its link to the user's settings yet.
    settings = f"{home}/settings.json"
    paths = [policy.private_links.get(settings, settings), settings, f"{home}/config.json"]
    paths += [f"{folder}/managed-settings.json" for folder in _MANAGED_FOLDERS]
    paths += [
        f"{policy.workspace}/{folder}/settings{kind}.json"
        for folder in _PROJECT_FOLDERS
        for kind in ("", ".local")
    ]
    scopes = map(parts.read_settings, paths)
    return any(parts.setting(each, key) for each in scopes for key in _SWITCHES)
