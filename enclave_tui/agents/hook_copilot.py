"""Gives Copilot its hooks as a plugin in the run's folder.

No prelude can check that they loaded: its shells read BASH_ENV only if its saved settings say so.
"""

import json

from enclave_tui.agents import hook_parts as parts
from enclave_tui.agents.wiring import Additions, Start
from enclave_tui.policy.policy import Policy

_MANIFEST = {"name": "enclave-run", "version": "1.0.0", "hooks": "hooks.json"}
_PROJECT_FOLDERS = (".github/copilot", ".claude")
_MANAGED_FOLDERS = ("/etc/github-copilot", "/Library/Application Support/GitHubCopilot")
_SWITCHES = ("disableAllHooks", "allowManagedHooksOnly")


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
    return Additions([f"--plugin-dir={folder}"], {}, hooked=True)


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
