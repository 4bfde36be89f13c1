"""What `enclave checkpoint`, `changes` and `undo` share."""

import os
from collections.abc import Iterable

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import lineage, real_path
from enclave_tui.base.text import warn
from enclave_tui.base.workspaces import overlapping_workspaces, workspace_name
from enclave_tui.checkpoints.history import History
from enclave_tui.checkpoints.journal import Checkpoint
from enclave_tui.checkpoints.store import Limits, Store, limits_of
from enclave_tui.cli.options import current_workspace, refuse_inside_a_run
from enclave_tui.cli.worktree_option import enter_worktree, project_worktrees
from enclave_tui.settings.scopes import Selection, load_settings


def open_history(worktree: str | None) -> History:
    """Opens the checkpoints of this folder, or of the nearest one above it that has some."""
    refuse_inside_a_run()
    enter_worktree(worktree)
    here = current_workspace()
    stored = (
        f for f in lineage(here) if os.path.isdir(f"{locations.project_state(f)}/checkpoints")
    )
    workspace = next(stored, here)
    if workspace != here:
        warn(f"Using the checkpoints of {workspace_name(workspace)}.")
    return History(workspace, limits_in(workspace))


def chosen_checkpoint(history: History, name: str, worktree: str | None) -> Checkpoint:
    """Returns the named checkpoint, or the latest run's first.

    If the project's latest run was in a worktree or a subfolder, the user may mean that one.
    """
    is_open = not name and worktree is None
    others = [e for e in project_worktrees() if e.project == history.workspace] if is_open else []
    starts = {each.name: _latest_start(each.folder) for each in others}
    ran = sorted(filter(starts.get, starts), key=starts.__getitem__, reverse=True)
    if ran and not history.checkpoints():
        choices = " or ".join(f"`--worktree {each}`" for each in ran[:5])
        raise EnclaveError(f"The runs of this project were in worktrees. Add {choices}.")
    if ran and starts[ran[0]] > _latest_start(history.workspace):
        warn(f"This is the main checkout. For the latest run, add `--worktree {ran[0]}`.")
    nearby = [history.workspace, *(overlapping_workspaces(history.workspace) if is_open else ())]
    if (latest := max(nearby, key=_latest_start)) != history.workspace:
        warn(f"A later run was in {workspace_name(latest)}. For that one, go to its folder.")
    chosen = history.find(name)
    if not name:
        _point_to_other_runs(history.checkpoints(), chosen)
    return chosen


def _point_to_other_runs(listed: list[Checkpoint], chosen: Checkpoint) -> None:
    """Names an earlier run if the latest one overlapped with it, or changed nothing."""
    last = {each.run: each for each in listed}
    starts = (each for each in listed if each.kind == "start" and int(each.id) < int(chosen.id))
    is_empty = last[chosen.run].kind == "exit" and last[chosen.run].root == chosen.root
    for start in reversed([each for each in starts if last[each.run].root != each.root]):
        which = f"the run of {start.label}, which starts at checkpoint {start.id}"
        if int(last[start.run].id) > int(chosen.id):
            warn(f"This covers part of {which}, since both were going at once.")
        elif is_empty:
            warn(f"The latest run changed nothing. The last that did was {which}.")
        is_empty = False


def _latest_start(workspace: str) -> float:
    listed = Store(workspace, Limits()).journal.all()
    return max((each.time for each in listed if each.kind == "start"), default=0)


def limits_in(workspace: str) -> Limits:
    try:
        return limits_of(load_settings(Selection(workspace, ignore_untrusted=True)))
    except EnclaveError as error:
        # A broken file may be the very thing to undo. Without the limits, nothing is removed.
        warn(str(error))
        return Limits(max_bytes=1 << 60, keep_seconds=1e10)


def relative_paths(workspace: str, words: Iterable[str]) -> list[str]:
    """Returns the paths from the workspace. No link below it is followed."""
    paths = []
    for word in words:
        if not word:
            raise EnclaveError("An empty path names nothing. For this whole folder, write `.`")
        path = os.path.normpath(os.path.join(current_workspace(), word))
        top = next((f for f in reversed(list(lineage(path))) if real_path(f) == workspace), None)
        relative = os.path.relpath(path, top or workspace)
        paths.append("" if relative == "." else relative)
    return paths
