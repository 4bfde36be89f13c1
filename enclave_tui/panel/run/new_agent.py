"""Offers to save what a run needed as a file for its agent."""

import asyncio
from typing import Any

from textual.app import App
from textual.content import Content

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.files import write_atomically
from enclave_tui.base.text import short_path, visible_lines
from enclave_tui.blocked.agent_draft import draft_agent
from enclave_tui.panel.shared.guarded_dialog import GuardedDialog
from enclave_tui.panel.shared.notices import report
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.settings.scopes import Selection, load_settings
from enclave_tui.widgets.dialogs import Option

_ADVICE = (
    "It gets these in every project. Add any file there that names something to run to "
    "protected_report, and its provider's key to passed."
)


async def save_as_agent(app: App[Any], run: RunInfo) -> None:
    """Show the draft of the run's agent file, and save it on a yes. Call it from a worker."""
    try:
        settings = load_settings(Selection(run.workspace, ignore_untrusted=True))
        draft = await asyncio.to_thread(draft_agent, settings, run.command, run.id)
        body = Content.assemble(
            (short_path(draft.path), "bold"),
            f"\n\n{visible_lines(draft.text)}\n",
            (_ADVICE, "$text-muted"),
        )
        dialog = GuardedDialog(f"Save {draft.name} as an agent?", body, [Option("y", "save")])
        if await app.push_screen_wait(dialog) == "y":
            write_atomically(draft.path, draft.text.encode())
            app.notify(f"Saved. It holds from {draft.name}'s next run on.", markup=False)
    except EnclaveError as error:
        report(app, error)
