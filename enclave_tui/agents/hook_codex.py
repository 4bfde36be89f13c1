"""Gives Codex its hooks, its trust in the folder and no sandbox of its own, all through -c."""

import json
import os
from collections.abc import Iterator
from itertools import pairwise

from enclave_tui.agents import hook_parts as parts
from enclave_tui.agents.wiring import Additions, Start
from enclave_tui.base.fast_imports import Any
from enclave_tui.base.paths import lineage
from enclave_tui.policy.policy import Policy
from enclave_tui.settings.toml_text import toml_value

_SYSTEM_FILES = tuple(
    f"/etc/codex/{name}.toml" for name in ("config", "managed_config", "requirements")
)
_UNTRUSTED = (
    "Codex starts without this project's .codex settings. To load them, trust the folder in "
    "Codex outside the sandbox."
)


def additions(policy: Policy, start: Start) -> Additions:
    home = start.environment.get("CODEX_HOME") or f"{policy.home}/.codex"
    own = parts.read_settings(f"{home}/config.toml")
    values: dict[str, Any] = {}
    variables: dict[str, str] = {}
    notes = []
    if policy.sandboxed:
        # Its sandbox can't start inside ours, and it can't save its trust in a folder.
        values["sandbox_mode"] = "danger-full-access"
        folders = _project_folders(policy.workspace)
        if not any(parts.setting(own, "projects", each, "trust_level") for each in folders):
            # Trust only lets a project's own settings load, and that stays the user's decision.
            brings_settings = any(_has_entries(f"{each}/.codex") for each in folders)
            level = "untrusted" if brings_settings else "trusted"
            values["projects"] = {policy.workspace: {"trust_level": level}}
            notes += [_UNTRUSTED] if brings_settings else []
    if hooked := not has_hooks_off(policy, start):
        values |= _hook_values(policy)
        for name in ("BASH_ENV", "ZDOTDIR"):
            prelude = parts.write_prelude(
                policy, "codex", name, start.environment, "CODEX_THREAD_ID"
            )
            variables |= prelude
    # A value that the user gives outranks ours.
    given = {key for key, _ in _overrides(start.arguments)}
    kept = (f"{key}={_toml(value)}" for key, value in values.items() if key not in given)
    arguments = [word for each in kept for word in ("-c", each)]
    return Additions(
        arguments, variables, hooked, tuple(notes), position=_last_override(start.arguments)
    )


def has_hooks_off(policy: Policy, start: Start) -> bool:
    options = parts.options_in(start.arguments)
    joined = {*options, *map("=".join, pairwise(options))}
    home = start.environment.get("CODEX_HOME") or f"{policy.home}/.codex"
    files = map(parts.read_settings, (f"{home}/config.toml", *_SYSTEM_FILES))
    return (
        # With --remote, the commands run in another process.
        any(word == "--disable=hooks" or word.startswith("--remote=") for word in joined)
        or any(
            key.partition(".")[0] == "hooks" or (key, value) == ("features.hooks", "false")
            for key, value in _overrides(options)
        )
        or any(
            parts.setting(each, "features", "hooks") is False
            or each.get("allow_managed_hooks_only")
            for each in files
        )
    )


def _hook_values(policy: Policy) -> dict[str, Any]:
    """Returns our hooks, with the hashes without which Codex would skip them as untrusted."""
    import hashlib

    values: dict[str, Any] = {"features.hooks": True, "hooks.state": {}}
    for hook in parts.hooks(policy, "codex"):
        name = "".join(f"_{x.lower()}" if x.isupper() else x for x in hook.event)[1:]
        group = hook.group(**{"async": False})
        if not hook.matcher:
            del group["matcher"]
        identity = {"event_name": name, **group}
        text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        trust = {"trusted_hash": f"sha256:{hashlib.sha256(os.fsencode(text)).hexdigest()}"}
        values[f"hooks.{hook.event}"] = [group]
        values["hooks.state"][f"/<session-flags>/config.toml:{name}:0:0"] = trust
    return values


def _is_override(word: str) -> bool:
    return word.startswith(("-c", "--config=")) or word == "--config"


def _overrides(arguments: list[str]) -> Iterator[tuple[str, str]]:
    words = iter(parts.options_in(arguments))
    for word in filter(_is_override, words):
        text = word.removeprefix("--config").removeprefix("-c").removeprefix("=")
        key, _, value = (text or next(words, "")).partition("=")
        yield key.strip(), value.strip()


def _last_override(arguments: list[str]) -> int:
    """Returns where ours must go: one -c after a subcommand discards all those before it."""
    options = enumerate(parts.options_in(arguments))
    return max((index for index, word in options if _is_override(word)), default=0)


def _project_folders(workspace: str) -> list[str]:
    """Returns the workspace, and the folders above it as far as its repository's root."""
    folders = sorted(lineage(workspace), key=len, reverse=True)
    roots = (index for index, each in enumerate(folders) if os.path.exists(f"{each}/.git"))
    return folders[: next(roots, 0) + 1]


def _has_entries(folder: str) -> bool:
    return os.access(f"{folder}/.", os.R_OK) and bool(os.listdir(folder))


def _toml(value: Any) -> str:
    if type(value) is dict:
        return "{" + ",".join(f"{toml_value(k)}={_toml(v)}" for k, v in value.items()) + "}"
    return f"[{','.join(map(_toml, value))}]" if type(value) is list else toml_value(value)
