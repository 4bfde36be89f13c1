"""Asks about live commands before a pane, or the panel, closes."""

from collections.abc import Sequence

from enclave_tui.base.workspaces import workspace_name
from enclave_tui.panel.run.pane import Pane
from enclave_tui.widgets.dialogs import ChoiceDialog, Option


async def confirm_ending(pane: Pane, verb: str) -> bool:
    """Ask whether the pane's command may be ended, if it still runs."""
    if not pane.running:
        return True
    body = f"{pane.title} is still running. This ends it and all that it started."
    dialog = ChoiceDialog(f"{verb}?", body, [Option("y", verb.lower()), Option("n", "stay")])
    return await pane.app.push_screen_wait(dialog) == "y"


async def settle_before_quitting(panes: Sequence[Pane]) -> bool:
    """Leave the live commands running or stop them, as the user says. Return False to stay."""
    live = [pane for pane in panes if pane.running]
    if not live:
        return True
    lines, them = [f"{live[0].title} is still running."], "it"
    if len(live) > 1:
        rows = (f"  {p.title}  in {workspace_name(p.session.selection.workspace)}" for p in live)
        lines, them = [f"{len(live)} commands are still running.\n", *rows], "them"
    lines.append(f"\nIf you leave {them} running, the next enclave-tui shows {them} again.")
    options = [Option("l", "leave running"), Option("y", "stop and quit"), Option("n", "stay")]
    answer = await live[0].app.push_screen_wait(ChoiceDialog("Quit?", "\n".join(lines), options))
    if answer == "y":
        for pane in live:
            pane.terminal.stop()
    return answer in ("l", "y")
