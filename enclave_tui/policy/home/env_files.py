"""Looks through a hidden folder for the .env files that showing it would show."""

import os

from enclave_tui.base.folder_search import listing
from enclave_tui.policy.home.places import HOME
from enclave_tui.policy.policy import Policy

# The run waits for the search, which takes about a tenth of a second at this size.
MAX_FOLDERS = 5000
_OTHER_PEOPLES = frozenset((".git", "node_modules", "site-packages", "__pycache__"))
_SAMPLES = (".example", ".sample", ".template", ".dist")


class TooManyFolders(Exception):
    """The search gave up before it had seen every folder."""


def is_env_file(name: str) -> bool:
    is_named_so = name in (".env", ".envrc") or name.startswith(".env.")
    return is_named_so and not name.endswith(_SAMPLES)


def nearest_env_file(policy: Policy, root: str) -> str:
    """Returns the least deep one that only the private home hides, or "". No link is followed."""

    def would_show(path: str) -> bool:
        rule = policy.reads.deciding(path)
        return not rule.allow and rule.source == HOME

    pending = [root]
    for count, folder in enumerate(pending):
        if count == MAX_FOLDERS:
            raise TooManyFolders
        names, subfolders = listing(folder)
        for path in sorted(f"{folder}/{name}" for name in names if is_env_file(name)):
            if would_show(path) and os.path.isfile(path):
                return path
        inside = (f"{folder}/{name}" for name in subfolders if name not in _OTHER_PEOPLES)
        pending += filter(would_show, inside)
    return ""
