"""Measures what we keep for each workspace, and removes it for one that is gone."""

import os
from typing import NamedTuple

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.workspaces import recorded_workspace
from enclave_tui.protocol import folder
from enclave_tui.protocol.folder import is_live
from enclave_tui.protocol.log import logged_runs


class Project(NamedTuple):
    key: str
    # It is empty if nothing says which workspace this was.
    workspace: str
    checkpoints: int
    caches: int
    other: int

    @property
    def size(self) -> int:
        return self.checkpoints + self.caches + self.other

    @property
    def is_gone(self) -> bool:
        try:
            os.lstat(self.workspace or "/")
        except (FileNotFoundError, NotADirectoryError):
            return not any(map(is_live, logged_runs(self.workspace)))
        except OSError:
            pass  # We may not look there.
        return False


def projects() -> list[Project]:
    """Lists every workspace that has state or caches, the largest first."""
    states, caches = f"{locations.state_folder()}/projects", locations.cache_folder()
    keys = {key for root in (states, caches) if os.path.isdir(root) for key in os.listdir(root)}
    found = []
    for key in keys:
        state, checkpoints = _size(f"{states}/{key}"), _size(f"{states}/{key}/checkpoints")
        cached = _size(f"{caches}/{key}")
        found.append(
            Project(key, recorded_workspace(key), checkpoints, cached, state - checkpoints)
        )
    return sorted(found, key=lambda project: (-project.size, project.key))


def _size(top: str) -> int:
    total, pending = 0, [top]
    while pending:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    total += entry.stat(follow_symlinks=False).st_blocks * 512
                    pending += [entry.path] if entry.is_dir(follow_symlinks=False) else []
        except OSError:
            continue
    return total


def remove(project: Project) -> None:
    # The state goes last, since it says whose the caches are.
    for path in (locations.project_cache, locations.project_state):
        top = path(project.workspace)
        if project.is_gone and os.path.isdir(top) and not os.path.islink(top):
            folder.remove(top)
            if os.path.lexists(top):
                raise EnclaveError(f"Can't remove all of {top}. Remove it yourself.")
