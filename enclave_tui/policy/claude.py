"""Gives a sandboxed Claude Code a lasting copy of its .claude.json, which the host never reads.

That file names MCP servers to run, and is saved by renaming, so it can be neither shared nor
read-only. It lies in $CLAUDE_CONFIG_DIR if that is set, and in the home folder if not.
"""

import os

from enclave_tui.base import locations
from enclave_tui.policy.needs import Needs

CONFIG = ".claude.json"
# From early versions. Wherever it exists, it is used instead.
OLD_CONFIG = ".config.json"
_NOT_SHARED = (CONFIG, OLD_CONFIG, "backups", "shell-snapshots", "session-env")
_LOGIN_FOLDER = "CLAUDE_SECURESTORAGE_CONFIG_DIR"


def keep_config_private(state: Needs, settings: Needs, home: str, *, creates: bool) -> None:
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
        # The host's own file is in the way: use a folder of links to everything else.
        folder = f"{locations.xdg('XDG_DATA_HOME')}/enclave/claude/{locations.digest(home)}"
        state.writable[folder] = "folder"
        names = ["settings.json", *(os.listdir(home) if os.path.isdir(home) else ())]
        shared = (n for n in names if not n.startswith(_NOT_SHARED) and not n.endswith(".lock"))
        state.private_links = {f"{folder}/{name}": f"{home}/{name}" for name in shared}
    state.copies[f"{folder}/{CONFIG}"] = original
    state.variables["CLAUDE_CONFIG_DIR"] = folder
    # The login's file and keychain entry are named after this, so they stay the host's.
    state.variables[_LOGIN_FOLDER] = os.environ.get(_LOGIN_FOLDER, moved)
