"""Gives a workspace one identity and one name, however its path is spelled."""

import os

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import read_bytes, read_store
from enclave_tui.base.paths import is_within, real_path
from enclave_tui.base.text import short_path, visible


def workspace_at(path: str) -> str:
    """Returns a folder's real path. What 0.2.0 stored under this spelling of it moves there."""
    spelled, real = os.path.realpath(path), real_path(path)
    if spelled != real:
        try:
            _adopt(spelled, real)
        except OSError as error:
            raise EnclaveError(
                f"Can't move {error.filename}, which is kept for {spelled}: {error.strerror}."
            ) from None
    return real


def worktree_name(workspace: str) -> str:
    """Returns the workspace's name if it is a worktree that we made, or else ""."""
    try:
        record = read_store(locations.worktree_record(workspace))
    except EnclaveError:
        # A run there reports the damage, and a list of other things mustn't fail for it.
        return ""
    return visible(str(record.get("name", ""))) if record else ""


def workspace_name(workspace: str) -> str:
    """Returns its path for display. A worktree's is its project's, with its own name."""
    if name := worktree_name(workspace):
        return f"{short_path(locations.project_of(workspace))} [{name}]"
    return short_path(workspace)


def worktree_flag(workspace: str) -> str:
    """Returns what a suggested command needs to reach this workspace from its project."""
    return f" --worktree {name}" if (name := worktree_name(workspace)) else ""


def recorded_workspace(key: str) -> str:
    """Returns the workspace whose state has this key, or "" if nothing says which it was."""
    path = f"{locations.state_folder()}/projects/{key}/workspace"
    workspace = os.fsdecode(read_bytes(path) or b"")
    return workspace if locations.project_key(workspace) == key else ""


def overlapping_workspaces(workspace: str) -> list[str]:
    """Lists the other workspaces with state that lie around this one, or inside it."""
    states = f"{locations.state_folder()}/projects"
    known = map(recorded_workspace, os.listdir(states) if os.path.isdir(states) else ())
    others = (each for each in known if each and each != workspace and os.path.isdir(each))
    return sorted(e for e in others if is_within(e, workspace) or is_within(workspace, e))


def _adopt(spelled: str, real: str) -> None:
    old, new = locations.private_settings(spelled), locations.private_settings(real)
    if os.path.lexists(old) and os.path.lexists(new):
        raise EnclaveError(
            f"{old} and {new} both hold settings for this workspace. "
            "Move what you need into the second, and delete the first."
        )
    for place in (locations.private_settings, locations.project_cache, locations.project_state):
        _move_if_free(place(spelled), place(real))
    # If both spellings were used, the grants and logs add up, and the real one's trust stands.
    old, new = locations.project_state(spelled), locations.project_state(real)
    for folder, _, files in os.walk(old):
        for name in files:
            _move_if_free(f"{folder}/{name}", f"{new}{folder.removeprefix(old)}/{name}")
    if os.path.lexists(outdated := f"{old}/trust.json"):
        # Or it would come back into force once the other was revoked.
        os.rename(outdated, f"{new}/trust.{locations.digest(spelled)}.replaced")


def _move_if_free(old: str, new: str) -> None:
    if os.path.lexists(old) and not os.path.lexists(new):
        os.makedirs(os.path.dirname(new), mode=0o700, exist_ok=True)
        os.rename(old, new)
