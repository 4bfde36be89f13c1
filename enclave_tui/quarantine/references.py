"""Finds a repository and reads its branches, without starting git."""

import os

from enclave_tui.base.paths import lineage
from enclave_tui.policy.git_config import git_text
from enclave_tui.quarantine.entries import Entry
from enclave_tui.quarantine.repository import repository_at


def work_tree_of(folder: str) -> str:
    return next((tree for tree in lineage(folder) if os.path.lexists(f"{tree}/.git")), "")


def repository_of(folder: str) -> str:
    """Returns the git folder with the config and branches for a folder, or ""."""
    if not (tree := work_tree_of(folder)):
        return ""
    common = repository_at(tree).common
    return common if os.path.isfile(f"{common}/config") else ""


def branch_tips(repository: str) -> list[str]:
    """Lists the commits that HEAD and the branches name, HEAD's first."""
    if not repository:
        return []
    named = {"HEAD": git_text(f"{repository}/HEAD")}
    try:
        with Entry(f"{repository}/packed-refs") as entry:
            packed = entry.read()
    except OSError:
        packed = None
    for line in os.fsdecode(packed.data if packed else b"").split("\n"):
        commit, _, name = line.partition(" ")
        if name.startswith(("refs/heads/", "refs/remotes/")):
            named[name] = commit
    for top in ("heads", "remotes"):
        for folder, _, files in os.walk(f"{repository}/refs/{top}"):
            for path in (f"{folder}/{name}" for name in files):
                named[path.removeprefix(f"{repository}/")] = git_text(path)
    tips = dict.fromkeys([named.get(named["HEAD"].removeprefix("ref: "), ""), *named.values()])
    return [tip for tip in tips if len(tip) in (40, 64) and not tip.strip("0123456789abcdef")]
