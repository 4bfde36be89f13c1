"""What `enclave checkpoint`, `changes` and `undo` share."""

import os
from collections.abc import Iterable

from enclave_tui.base import locations
from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import lineage, real_path
from enclave_tui.base.text import short_path, warn
from enclave_tui.checkpoints.history import History
from enclave_tui.checkpoints.store import Limits, limits_of
from enclave_tui.cli.options import current_workspace, refuse_inside_a_run
from enclave_tui.settings.scopes import Selection, load_settings


def open_history() -> History:
    """Opens the checkpoints of this folder, or of the nearest one above it that has some."""
    refuse_inside_a_run()
    here = current_workspace()
    stored = (
        f for f in lineage(here) if os.path.isdir(f"{locations.project_state(f)}/checkpoints")
    )
    workspace = next(stored, here)
    if workspace != here:
        warn(f"Using the checkpoints of {short_path(workspace)}.")
    return History(workspace, limits_in(workspace))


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
