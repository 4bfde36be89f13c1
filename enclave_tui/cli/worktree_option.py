"""`--worktree NAME`, for the commands that act on what a run has left behind."""

import argparse
import os

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_within, lineage
from enclave_tui.base.text import visible
from enclave_tui.cli.options import current_workspace
from enclave_tui.integrations.worktrees.worktree import Worktree, worktrees_of


def add_worktree_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--worktree", metavar="NAME", help="act in this worktree of the project")


def project_worktrees() -> list[Worktree]:
    """Lists the worktrees of the project that the current folder belongs to."""
    found = (worktrees_of(locations.project_of(each)) for each in lineage(current_workspace()))
    return next(filter(None, found), [])


def enter_worktree(name: str | None) -> None:
    """Changes to the named worktree's folder, unless the current folder is in it."""
    if name is None:
        return
    folders = {each.name: each.folder for each in project_worktrees()}
    if name not in folders:
        known = f"It has {', '.join(folders)}." if folders else "Go to the project's folder."
        raise EnclaveError(f"This project has no worktree '{visible(name)}'. {known}")
    if not is_within(current_workspace(), folders[name]):
        os.chdir(folders[name])
