"""Gives a sandboxed Claude Code or Copilot a lasting copy of its config, for sandboxes only.

That file names servers or plugins to run, and is saved by renaming, so it can be neither shared nor
read-only.
"""

import os

from enclave_tui.base import locations
from enclave_tui.policy.needs import Needs

CONFIG = ".claude.json"
# From early versions. Wherever it exists, it is used instead.
OLD_CONFIG = ".config.json"
_NOT_SHARED = (CONFIG, OLD_CONFIG, "backups", "shell-snapshots", "session-env")
_TRANSIENT = (".lock", "-wal", "-shm")
_LOGIN_FOLDER = "CLAUDE_SECURESTORAGE_CONFIG_DIR"


def for_claude(state: Needs, settings: Needs, home: str, *, creates: bool) -> None:
    """Copies .claude.json, which lies in $CLAUDE_CONFIG_DIR, or else in the home folder."""
    moved = os.environ.get("CLAUDE_CONFIG_DIR", "")
    old = f"{home}/{OLD_CONFIG}"
    original = f"{home if moved else locations.home()}/{CONFIG}"
    if moved:
        settings.protected[original] = "file" if creates else "report"
    if os.path.lexists(old):
        original, settings.protected[old] = old, ""
    else:
        settings.protected[old] = "remove"

    folder = home
    if os.path.dirname(original) == home:
        folder = _folder_of_links(state, "claude", home, _NOT_SHARED)
    state.copies[f"{folder}/{CONFIG}"] = original
    state.variables["CLAUDE_CONFIG_DIR"] = folder
    # The login's file and keychain entry are named after this, so they stay the host's.
    state.variables[_LOGIN_FOLDER] = os.environ.get(_LOGIN_FOLDER, moved)


def for_copilot(state: Needs, settings: Needs, home: str, *, creates: bool) -> None:
    original = f"{home}/config.json"
    settings.protected[original] = "file" if creates else "report"
    folder = _folder_of_links(state, "copilot", home, ("config.json",))
    if creates:
        # So that the host can resume a session that began in a sandbox.
        state.writable[f"{home}/session-state"] = "folder"
        state.private_links[f"{folder}/session-state"] = f"{home}/session-state"
    state.copies[f"{folder}/config.json"] = original
    state.variables["COPILOT_HOME"] = folder


def _folder_of_links(state: Needs, agent: str, home: str, not_shared: tuple[str, ...]) -> str:
    """Adds a folder to use as the agent's home, with links to all but its config."""
    folder = f"{locations.xdg('XDG_DATA_HOME')}/enclave/{agent}/{locations.digest(home)}"
    state.writable[folder] = "folder"
    names = ["settings.json", *(os.listdir(home) if os.path.isdir(home) else ())]
    shared = (n for n in names if not n.startswith(not_shared) and not n.endswith(_TRANSIENT))
    state.private_links = {f"{folder}/{name}": f"{home}/{name}" for name in shared}
    return folder


BY_AGENT = {"claude": for_claude, "copilot": for_copilot}
