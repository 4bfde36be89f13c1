"""Gives Gemini CLI its hooks as an extension, in a home of links to its real one.

No option names an extension or a settings file, and hooks in settings need a trusted folder.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from enclave_tui.agents import hook_parts as parts
from enclave_tui.agents.wiring import Additions, Start
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.fast_imports import Any
from enclave_tui.base.files import read_bytes, read_text, remove_if_present, write_atomically
from enclave_tui.policy.policy import Policy
from enclave_tui.policy.rules import Access

_NAME = "enclave-run"
_HOME = "GEMINI_CLI_HOME"
_SIGN_IN = "GEMINI_CLI_AUTH_OVERRIDE"
_LOGIN = "oauth_creds.json"
# Their links are made even if they lead nowhere yet.
_FIRST_FILES = (
    *(_LOGIN, "google_accounts.json", "gemini-credentials.json", "installation_id"),
    *("mcp-oauth-tokens.json", "a2a-oauth-tokens.json", "state.json", "GEMINI.md"),
)
_FIRST_FOLDERS = ("tmp", "history", "policies", "acknowledgments")
_SYSTEM_FOLDERS = ("/etc/gemini-cli", "/Library/Application Support/GeminiCli")


def additions(policy: Policy, start: Start) -> Additions:
    above = os.path.join(policy.workspace, start.environment.get(_HOME) or policy.home)
    variables = _sign_in(policy, start, f"{above}/.gemini") if policy.sandboxed else {}
    if has_hooks_off(policy, start):
        return Additions([], variables, hooked=False)
    extension = f"{policy.run_folder}/gemini-extension"
    hooks = {
        hook.event: [hook.group(name=_NAME, timeout=hook.seconds * 1000)]
        for hook in parts.hooks(policy, "gemini")
    }
    manifest = {"name": _NAME, "version": "1.0.0"}
    parts.write_file(f"{extension}/gemini-extension.json", json.dumps(manifest))
    parts.write_file(f"{extension}/hooks/hooks.json", json.dumps({"hooks": hooks}))
    # It makes locks and temporary files there, so that is in the writable part.
    stand_in = variables[_HOME] = f"{policy.run_folder}/tmp/.gemini-home"
    _link_home(stand_in, above)
    os.symlink(extension, f"{stand_in}/.gemini/extensions/{_NAME}")
    if way := variables.get(_SIGN_IN):
        _save_sign_in(policy, f"{stand_in}/.gemini/settings.json", way)
    trust = "GEMINI_CLI_TRUSTED_FOLDERS_PATH"
    variables[trust] = start.environment.get(trust) or f"{above}/.gemini/trustedFolders.json"
    variables |= parts.write_prelude(policy, "gemini", "BASH_ENV", start.environment, "GEMINI_CLI")
    keep = partial(_keep_saved_files, policy, f"{stand_in}/.gemini", f"{above}/.gemini")
    return Additions([], variables, hooked=True, at_exit=(keep,))


def has_hooks_off(policy: Policy, start: Start) -> bool:
    options = parts.options_in(start.arguments)
    return (
        # These choose the only extensions to load, or change what the real home must keep.
        any(word.startswith(("-e", "--extensions")) for word in options)
        or "".join(options[:1]).rstrip("s") in ("extension", "skill", "hook", "mcp", "gemma")
        or any(
            parts.setting(each, "hooksConfig", "enabled") is False
            or parts.setting(each, "admin", "extensions", "enabled") is False
            or parts.setting(each, "security", "allowedExtensions")
            or _NAME in str(parts.setting(each, "hooksConfig", "disabled"))
            for each in _settings(policy, start.environment)
        )
    )


def _settings(policy: Policy, environment: Mapping[str, str]) -> list[Any]:
    above = os.path.join(policy.workspace, environment.get(_HOME) or policy.home)
    folders = (f"{above}/.gemini", f"{policy.workspace}/.gemini", *_SYSTEM_FOLDERS)
    return [parts.read_settings(f"{folder}/settings.json") for folder in folders]


def _sign_in(policy: Policy, start: Start, home: str) -> dict[str, str]:
    """Chooses the way to sign in that is at hand, as Gemini can't save the user's choice."""
    given = start.environment.get
    scopes = _settings(policy, start.environment)
    if any(parts.setting(each, "security", "auth", "selectedType") for each in scopes):
        return {}
    at_hand = {
        "vertex-ai": given("GOOGLE_GENAI_USE_VERTEXAI") == "true",
        "gemini-api-key": given("GEMINI_API_KEY") and given("GOOGLE_GENAI_USE_GCA") != "true",
        "oauth-personal": os.path.exists(f"{home}/{_LOGIN}"),
    }
    ways = [way for way, found in at_hand.items() if found]
    # A key that was typed into its dialog is kept in this file.
    ways += ["gemini-api-key"] if os.path.exists(f"{home}/gemini-credentials.json") else []
    return {_SIGN_IN: ways[0]} if ways else {}


def _save_sign_in(policy: Policy, link: str, way: str) -> None:
    """Points the link at a copy of the settings that names the way to sign in.

    Gemini drops the variable when it restarts, as it does once a folder is trusted.
    """
    path, copy = os.path.realpath(link), f"{policy.run_folder}/gemini-settings.json"
    # Hidden settings stay hidden, and in writable ones Gemini saves the choice by itself.
    if policy.access(path) is not Access.READ:
        return
    # A broken file keeps its link, so that Gemini reports it.
    with suppress(EnclaveError, ValueError, RecursionError, AttributeError, TypeError):
        settings = parts.parse_json(read_text(path) or "{}")
        settings.setdefault("security", {}).setdefault("auth", {})["selectedType"] = way
        parts.write_file(copy, json.dumps(settings))
        os.remove(link)
        os.symlink(copy, link)


def _link_home(stand_in: str, above: str) -> None:
    home = f"{above}/.gemini"
    os.makedirs(f"{stand_in}/.gemini/extensions")
    for name in _FIRST_FOLDERS:
        if not os.path.lexists(f"{home}/{name}"):
            os.makedirs(f"{home}/{name}", 0o700, exist_ok=True)
    names = {"settings.json", *_FIRST_FILES, *os.listdir(home)} - {"extensions"}
    if os.access(f"{home}/extensions/.", os.R_OK):
        names |= {f"extensions/{name}" for name in os.listdir(f"{home}/extensions")}
    for name in names - {f"extensions/{_NAME}"}:
        if not name.endswith(".lock"):
            os.symlink(f"{home}/{name}", f"{stand_in}/.gemini/{name}")
    for name in (".agents", ".env"):
        os.symlink(f"{above}/{name}", f"{stand_in}/{name}")


def _keep_saved_files(policy: Policy, stand_in: str, home: str) -> None:
    """Moves into the real home the files that it saved by renaming, which replaces a link."""
    # A link in the folder's place could lead to what the sandbox can't read.
    expected = os.path.realpath(policy.run_folder) + stand_in.removeprefix(policy.run_folder)
    if os.path.realpath(stand_in) != expected or not os.access(f"{stand_in}/.", os.R_OK):
        return
    home, names = os.path.realpath(home), os.listdir(stand_in)
    if _LOGIN not in names and policy.access(f"{home}/{_LOGIN}") is Access.WRITE:
        # The user has signed out.
        with suppress(OSError):
            remove_if_present(f"{home}/{_LOGIN}")
    for name in names:
        saved, path = f"{stand_in}/{name}", f"{home}/{name}"
        is_new = os.path.isfile(saved) and not os.path.islink(saved) and name.endswith(".json")
        if is_new and all(policy.access(x) is Access.WRITE for x in (path, os.path.realpath(path))):
            with suppress(EnclaveError):
                content = read_bytes(saved) or b""
                write_atomically(path, content, follow_links=not policy.sandboxed)
