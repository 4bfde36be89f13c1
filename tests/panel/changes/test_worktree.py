"""A worktree's whole life in the panel."""

from pathlib import Path

from panel_support import NARROW, OutsideRun, open_panel
from support import on_host, repository, write

from enclave_tui.checkpoints.store import Limits
from enclave_tui.integrations.worktrees import finishing
from enclave_tui.integrations.worktrees.making import open_worktree
from enclave_tui.settings.scopes import Selection


async def test_the_launcher_suggests_one_and_the_tab_merges_and_removes_it(workspace):
    write(workspace / "cart.py", "one\n")
    repository(workspace)
    async with open_panel(size=NARROW) as panel:
        await panel.sees("the main checkout")
        with OutsideRun("sh", "-c", "read x"):
            await panel.sees("give this one a worktree")
            await panel.press("w")
            await panel.sees("agent-1")
            await panel.press("enter")
            await panel.sees("the worktree agent-1", "shop [agent-1]")
        folder = Path(panel.app.session.selection.workspace)
        await panel.press("down")
        await panel.enter("echo two >> cart.py")
        await panel.sees("exited 0")
        await panel.press("6")
        await panel.sees("base main", "2 + two", "1 file uncommitted")
        await panel.press("m")
        await panel.sees("Merge agent-1 into main?")
        await panel.confirm("y")
        await panel.sees("Nothing has changed", "This worktree has nothing to merge.")
        assert (workspace / "cart.py").read_text() == "one\ntwo\n"
        await panel.press("x")
        await panel.sees("Its branch has nothing to merge")
        await panel.confirm("y")
        await panel.until(lambda: "agent-1" not in panel.rows()[0])
        await panel.press("1")
        await panel.sees("What should run?")
        assert "run again" not in panel.text()
    assert not folder.exists()


async def test_a_pane_leaves_a_worktree_that_was_removed_elsewhere(workspace):
    worktree, _ = open_worktree(Selection(str(repository(workspace))), "fix")
    async with open_panel(workspace=worktree.folder) as panel:
        await panel.sees("shop [fix]")
        finishing.remove(worktree, Limits())
        panel.app.session.reload()
        await panel.sees("the main checkout")
        assert panel.app.session.selection.workspace == str(workspace)


async def test_the_suggested_name_is_not_that_of_a_branch_with_old_work(workspace):
    repository(workspace)
    assert on_host("git branch agent-1").returncode == 0
    async with open_panel(size=NARROW) as panel:
        await panel.sees("the main checkout")
        await panel.press("w")
        await panel.sees("agent-2")
