"""Asks which worktree to run in, and makes it if it is new."""

import asyncio
from typing import Any

from textual.app import App

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.locations import project_of
from enclave_tui.integrations.worktrees.making import open_worktree
from enclave_tui.integrations.worktrees.worktree import name_problem, unused_name, worktrees_of
from enclave_tui.panel.shared.notices import report
from enclave_tui.settings.scopes import Selection
from enclave_tui.widgets.dialogs import TextDialog


async def choose_worktree(app: App[Any], selection: Selection) -> str:
    """Ask for a name, and return the folder to run in, or "" to stay."""
    try:
        project = project_of(selection.workspace)
        names = [each.name for each in worktrees_of(project)]
        body = (
            "A worktree has its own files and branch, and this project's settings. A new one "
            "starts from the last commit, or from the branch of its name. Leave the name empty "
            "for the main checkout."
        )
        body += f"\n\nYou have {', '.join(names)}." if names else ""
        free = await asyncio.to_thread(unused_name, project)
        dialog = TextDialog("Worktree", body, value=free, check=lambda n: n and name_problem(n))
        chosen: str | None = await app.push_screen_wait(dialog)
        if not chosen:
            return "" if chosen is None else project
        worktree, notes = await asyncio.to_thread(open_worktree, selection, chosen)
    except (EnclaveError, OSError) as error:
        report(app, error)
        return ""
    for note in notes:
        app.notify(note, severity="warning", markup=False, timeout=15)
    return worktree.folder
