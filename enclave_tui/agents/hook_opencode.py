"""Gives OpenCode our plugin: for one run through a variable, or for good in its own folder."""

import json
import os
from urllib.parse import quote

from enclave_tui.agents.hook_parts import hook_command, hook_variables, is_on, parse_json
from enclave_tui.agents.wiring import Start, Wiring
from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import Any
from enclave_tui.base.files import read_bytes, write_atomically
from enclave_tui.policy.policy import Policy
from enclave_tui.sandbox.prepare import write_launchers

_CONFIG = "OPENCODE_CONFIG_CONTENT"
_MARK = b"// Written by enclave."
# Its settings are JSON with comments and trailing commas. Strings are matched to be kept.
# OpenCode carries on without a plugin that it can't load. So this rule denies every command until
# the plugin removes it. Its name is a pattern for bash that no rule of the user's will have.
_STOP = "bash***"
# A refusal lists the patterns, so the second one is a message.
_STOPPED = ("?*", "enclave's plugin, which reviews commands, is not loaded. Tell the user.")


def wire_command(policy: Policy, start: Start) -> Wiring | None:
    if _is_pure(start) or not (variables := _write_plugin(policy, start.environment.get(_CONFIG))):
        return None
    return Wiring([*start.program, *start.arguments], variables, hooked=True)


def wire_descendants(policy: Policy) -> dict[str, str]:
    return _write_plugin(policy, policy.environment.get(_CONFIG))


def is_wired(policy: Policy, start: Start) -> bool:
    config = _parse(start.environment.get(_CONFIG))
    return bool(config and _plugin_url(policy) in config["plugin"]) and not _is_pure(start)


def install_plugin() -> str:
    """Installs the plugin in OpenCode's own folder, and returns its path."""
    path = f"{locations.xdg('XDG_CONFIG_HOME')}/opencode/plugins/enclave.js"
    if not (read_bytes(path) or _MARK).startswith(_MARK):
        raise EnclaveError(f"{path} is some other plugin. Rename it, and install again.")
    write_launchers()
    write_atomically(path, _plugin("installed", {"enclave": hook_command("opencode")[0]}))
    return path


def _is_pure(start: Start) -> bool:
    flagged = any(word.partition("=")[0] == "--pure" for word in start.arguments)
    return flagged or is_on(start.environment.get("OPENCODE_PURE"))


def _plugin_path(policy: Policy) -> str:
    # OpenCode keeps only one plugin of each name, and the installed one is enclave.js.
    return f"{policy.run_folder}/enclave-run.js"


def _plugin_url(policy: Policy) -> str:
    return f"file://{quote(_plugin_path(policy))}"


def _write_plugin(policy: Policy, own_config: str | None) -> dict[str, str]:
    """Returns the variables that load our plugin, or none if the user's config is unreadable."""
    if (config := _parse(own_config)) is None:
        return {}
    setup = {
        "command": hook_command("opencode"),
        "variables": hook_variables(policy),
        "reviews": policy.reviews,
        "checkpoints": policy.takes_checkpoints,
        "reports": policy.sandboxed,
        "stop": _STOP,
    }
    with open(_plugin_path(policy), "wb") as file:
        file.write(_plugin("run", setup))
    # Last, so that it sees a command as other plugins have left it.
    config["plugin"].append(_plugin_url(policy))
    if policy.reviews:
        own = config.get("permission", {})
        rules = own if type(own) is dict else {"*": own}
        config["permission"] = {**rules, _STOP: dict.fromkeys(_STOPPED, "deny")}
    variables = {_CONFIG: json.dumps(config, ensure_ascii=False)}
    if policy.network == "none":
        # With a plugin, it waits for npm to fill a project's .opencode: a minute of retries.
        variables["npm_config_fetch_retries"] = "0"
    return variables


def _plugin(kind: str, setup: dict[str, Any]) -> bytes:
    with open(f"{os.path.dirname(__file__)}/opencode_{kind}.js", "rb") as source:
        return b"%b\nconst SETUP = %b;\n\n%b" % (_MARK, json.dumps(setup).encode(), source.read())


def _parse(text: str | None) -> dict[str, Any] | None:
    try:
        config = parse_json(text or "{}")
        return config if type(config.setdefault("plugin", [])) is list else None
    except (ValueError, RecursionError, AttributeError):
        return None
