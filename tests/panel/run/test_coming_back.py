"""Which pane a new panel opens on."""

from panel_support import NARROW, SHELL, open_panel
from support import repository

from enclave_tui.integrations.worktrees.making import open_worktree
from enclave_tui.settings.scopes import Selection


async def test_in_a_project_it_is_the_pane_of_its_worktree(workspace):
    worktree, _ = open_worktree(Selection(str(repository(workspace))), "agent-1")
    async with open_panel(SHELL, workspace=worktree.folder, leave_running=True) as panel:
        await panel.sees("ready>")
    async with open_panel(size=NARROW) as panel:
        await panel.sees("ready>", "shop [agent-1]")
        assert len(panel.app.run_tab.panes) == 1
