"""Gives Claude Code its hooks through --settings, which outranks every file that it can write.

It may drop them and carry on, as it does when one setting is invalid. So a second way in, the
script that it puts before each command, stops the command unless a hook of ours has left its mark.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping

from enclave_tui.agents import hook_parts as parts
from enclave_tui.agents.wiring import Start, Wiring
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import Any
from enclave_tui.base.files import read_bytes, read_text
from enclave_tui.policy.policy import Policy

# Variables that turn hooks off. The last names a program that runs in place of each hook.
_SWITCHES = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SHELL_PREFIX")
# With these flags it runs with hooks off, or in another process.
_UNHOOKED_FLAGS = ("--bare", "--safe-mode", "--bg", "--background")
# These subcommands do too, or are recognised only as the very first word.
_UNHOOKED_COMMANDS = (
    *("agents", "attach", "daemon", "kill", "logs", "rc", "remote-control", "respawn", "rm"),
    "stop",
)
_MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_MANAGED_PROFILE = "/Library/Managed Preferences/com.anthropic.claudecode.plist"
_MANAGED_KEYS = ("disableAllHooks", "allowManagedHooksOnly")
_FROZEN = "enclave reviews this session's commands, so a change of settings waits for the next run."
_PRELUDE = "CLAUDE_ENV_FILE"
# A permission rule whose path starts at the folder of the file that holds it.
_ANCHORED = r"((?:Read|Edit|Write|MultiEdit|NotebookEdit|Glob|Grep|Cd)\()(/(?!/).*)"


def wire_command(policy: Policy, start: Start) -> Wiring | None:
    arguments, given = _without_settings(start.arguments)
    own = _own_settings(policy, given)
    if (
        own is None
        or _starts_unhooked(start)
        or not _write_settings(policy, own, start.environment)
    ):
        return None
    argv = [*start.program, "--settings", _settings_path(policy), *arguments]
    prelude = parts.write_prelude(policy, "claude", _PRELUDE, start.environment)
    return Wiring(argv, prelude, hooked=True)


def wire_descendants(policy: Policy) -> dict[str, str]:
    """Puts a `claude` that adds our settings first on PATH, as no variable can carry them."""
    if not _write_settings(policy, {}, policy.environment):
        return {}
    as_it_is = 'exec "$real" "$@"; esac'
    unhooked = "|".join((*_UNHOOKED_FLAGS, "--settings", "--settings=*", "serve"))
    lines = [
        f"case $1 in {'|'.join(_UNHOOKED_COMMANDS)}) {as_it_is}",
        f"for word do case $word in {unhooked}) {as_it_is}; done",
        f"case ${'$'.join(_SWITCHES)} in *[!0]*) {as_it_is}",
        *(
            f'[ "${name}" ] || export {name}={shlex.quote(path)}'
            for name, path in parts.write_prelude(policy, "claude", _PRELUDE, {}).items()
        ),
    ]
    return parts.write_shim(policy, "claude", ["--settings", _settings_path(policy)], lines)


def is_wired(policy: Policy, start: Start) -> bool:
    ours = ["--settings", _settings_path(policy)]
    # Of two --settings the last one counts.
    alone = start.arguments[:2] == ours and _without_settings(start.arguments[2:])[1] is None
    return alone and not _starts_unhooked(start)


def _settings_path(policy: Policy) -> str:
    return f"{policy.run_folder}/claude-settings.json"


def _starts_unhooked(start: Start) -> bool:
    words = start.arguments
    return (
        any(word in _UNHOOKED_FLAGS for word in parts.options_in(words))
        or "".join(words[:1]) in _UNHOOKED_COMMANDS
        or {"mcp", "serve"} <= set(words)
        or any(parts.is_on(start.environment.get(name)) for name in _SWITCHES)
    )


def _without_settings(arguments: list[str]) -> tuple[list[str], str | None]:
    """Returns the other arguments, and the value of the last --settings."""
    others, given, words = [], None, iter(arguments)
    for word in words:
        if word == "--":
            others += [word, *words]
        elif word == "--settings":
            given = next(words, "")
        elif word.startswith("--settings="):
            given = word.partition("=")[2]
        else:
            others.append(word)
    return others, given


def _own_settings(policy: Policy, given: str | None) -> dict[str, Any] | None:
    """Reads the user's --settings. If that gives None, Claude Code gets them and says why."""
    if given is None:
        return {}
    if given.lstrip().startswith("{"):
        return _parse(given)
    path = os.path.realpath(os.path.join(policy.workspace, given))
    # The sandbox can read our copy, and may have made this a link to a secret.
    settings = _load(path) if policy.reads.deciding(path).allow else None
    rules = (settings or {}).get("permissions")
    for kind in ("allow", "ask", "deny"):
        if type(rules) is dict and type(rules.get(kind)) is list:
            rules[kind] = [_anchored(rule, os.path.dirname(path)) for rule in rules[kind]]
    return settings


def _anchored(rule: object, folder: str) -> object:
    """Makes a rule's path absolute, since our copy of the settings lies in another folder."""
    if not (found := isinstance(rule, str) and re.fullmatch(_ANCHORED, rule)):
        return rule
    literal = re.sub(r"[][*?]", r"\\\g<0>", folder.rstrip("/"))
    return f"{found[1]}/{literal}{found[2]}"


def _load(path: str) -> dict[str, Any] | None:
    try:
        return _parse(read_text(path) or "")
    except EnclaveError:
        return None


def _parse(text: str) -> dict[str, Any] | None:
    try:
        settings = json.loads(text)
        hooks, env = settings.get("hooks", {}).values(), settings.get("env", {})
    except (ValueError, RecursionError, AttributeError):
        return None
    return settings if all(type(each) is list for each in hooks) and type(env) is dict else None


def _other_scopes(policy: Policy, environment: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    state = environment.get("CLAUDE_CONFIG_DIR") or f"{policy.home}/.claude"
    paths = [f"{state}/settings.json", f"{state}/remote-settings.json"]
    # The sandbox's own folder may not have its link to this one yet.
    paths += [
        target for target in policy.private_links.values() if target.endswith("settings.json")
    ]
    paths += [f"{policy.workspace}/.claude/settings{kind}.json" for kind in ("", ".local")]
    for folder in _MANAGED_FOLDERS:
        more = f"{folder}/managed-settings.d"
        names = os.listdir(more) if os.access(f"{more}/.", os.R_OK) else []
        paths += [f"{folder}/managed-settings.json", *(f"{more}/{name}" for name in names)]
    yield from filter(None, map(_load, paths))
    if os.access(_MANAGED_PROFILE, os.R_OK):
        import plistlib

        yield plistlib.loads(read_bytes(_MANAGED_PROFILE) or b"")


def _switches_hooks_off(settings: dict[str, Any]) -> bool:
    locked = settings.get("strictPluginOnlyCustomization")
    return (
        any(settings.get(key) for key in _MANAGED_KEYS)
        or locked is True
        or (type(locked) is list and "hooks" in locked)
        or any(parts.is_on(settings.get("env", {}).get(name)) for name in _SWITCHES)
    )


def _write_settings(policy: Policy, own: dict[str, Any], environment: Mapping[str, str]) -> bool:
    """Writes our settings file. Returns False if any settings have switched hooks off."""
    if any(map(_switches_hooks_off, (own, *_other_scopes(policy, environment)))):
        return False
    hooks = dict(own.get("hooks", {}))
    for event, group in _hooks(policy).items():
        hooks[event] = [*hooks.get(event, ()), group]
    settings = {**own, "hooks": hooks}
    if policy.reviews:
        # Set here, these can't be changed by a file that appears later.
        settings["disableAllHooks"] = False
        settings["env"] = {**own.get("env", {}), **dict.fromkeys(_SWITCHES, "")}
    with open(_settings_path(policy), "w") as file:
        json.dump(settings, file, indent=1)
    return True


def _hooks(policy: Policy) -> dict[str, dict[str, Any]]:
    hooks = {hook.event: hook.group() for hook in parts.hooks(policy, "claude")}
    if policy.reviews:
        # Versions from 2.1.295 can block on a time-out as well.
        hooks["PreToolUse"]["hooks"][0]["onFailure"] = "block"
        # New settings could bring hooks of their own, which run unreviewed.
        scopes = "user_settings|project_settings|local_settings"
        frozen = parts.Hook("ConfigChange", scopes, f"echo {shlex.quote(_FROZEN)} >&2; exit 2", 10)
        hooks[frozen.event] = frozen.group(onFailure="block")
    return hooks
