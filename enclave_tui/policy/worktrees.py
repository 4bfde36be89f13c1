"""Keeps the agents of one project's worktrees out of each other's files."""

import os

from enclave_tui.base import locations
from enclave_tui.base.folder_search import listing
from enclave_tui.base.paths import is_within, real_path
from enclave_tui.policy.git_config import git_text
from enclave_tui.policy.needs import Needs
from enclave_tui.policy.rules import Rule

OTHER_WORKTREE = "another worktree of the project"


def apart(workspace: str, allowed: list[Rule]) -> list[Rule]:
    """Returns write rules that close the other checkouts, where a wider rule would open them."""
    project = locations.project_of(workspace)
    others = [real_path(locations.worktrees_folder()), *([project] if project != workspace else [])]
    rules = []
    for folder in others:
        if any(rule.allow and is_within(folder, rule.path) for rule in allowed):
            inside = (rule for rule in allowed if rule.target.startswith(f"{folder}/"))
            rules += [Rule(False, folder, OTHER_WORKTREE), *inside]
    return rules


def others_state(workspace: str) -> Needs:
    """Protects which branch the other checkouts are on, and what they have staged."""
    needs, project = Needs(OTHER_WORKTREE), locations.project_of(workspace)
    linked, ours = f"{project}/.git/worktrees", real_path(locations.worktrees_folder())
    folders = [f"{project}/.git"] if project != workspace else []
    for name in listing(linked)[1] if os.path.isdir(linked) else ():
        tree = os.path.dirname(git_text(f"{linked}/{name}/gitdir"))
        if is_within(tree, ours) and not is_within(workspace, tree):
            folders.append(f"{linked}/{name}")
    # Only these files, since `git gc` takes locks in every worktree's folder.
    needs.protected = {f"{folder}/{name}": "" for folder in folders for name in ("HEAD", "index")}
    return needs
