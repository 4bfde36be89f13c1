"""Finds the other names that a secret or protected file has in the workspace."""

import os
import stat
from collections.abc import Iterable

from enclave_tui.base.folder_search import listing, search
from enclave_tui.policy.rules import SECRETS, Rule, Rules


def with_hard_links(rules: Rules, workspace: str) -> Rules:
    """Extends each denial of a file to its hard links. Most files have none, and cost no search."""
    denied = (rule for rule in rules if not rule.allow and not rule.pattern)
    linked = {key: rule for key, path, rule in _linked(denied) if not rules.deciding(path).allow}
    if not linked:
        return rules
    inodes = {inode for _, inode in linked}

    def visit(folder: str, _: list[str], subfolders: list[str]) -> tuple[list[str], list[str]]:
        try:
            with os.scandir(folder) as entries:
                return [entry.name for entry in entries if entry.inode() in inodes], subfolders
        except OSError:
            return [], []

    others = [
        Rule(False, path, linked[key].source)
        for path in search(workspace, f"inodes {sorted(inodes)}", visit).paths
        if (key := _key(path)) in linked and rules.deciding(path).allow
    ]
    return Rules([*rules, *others])


def _linked(rules: Iterable[Rule]) -> Iterable[tuple[tuple[int, int], str, Rule]]:
    """Yields the denied files that have several names. Keys and hooks lie directly in a folder."""
    for rule in rules:
        # Raising costs more than asking, and these are nearly always missing.
        is_unlikely = rule.source == SECRETS or rule.if_missing == "remove"
        if is_unlikely and not os.access(rule.path, os.F_OK):
            continue
        looks_inside = rule.source == SECRETS or rule.path.endswith("/hooks")
        names = listing(rule.path)[0] if looks_inside else []
        for path in (rule.path, *(f"{rule.path}/{name}" for name in names)):
            if key := _key(path):
                yield key, path, rule


def _key(path: str) -> tuple[int, int] | None:
    """Identifies a regular file that has more than one name."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    is_linked = stat.S_ISREG(status.st_mode) and status.st_nlink > 1
    return (status.st_dev, status.st_ino) if is_linked else None
