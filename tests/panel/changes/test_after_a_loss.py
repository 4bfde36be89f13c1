"""The way from the header's warning to getting a worktree's files back."""

from pathlib import Path

import pytest
from panel_support import NARROW, OutsideRun, open_panel
from support import repository, write

from enclave_tui.checkpoints.history import LeftOut
from enclave_tui.checkpoints.wording import in_words
from enclave_tui.integrations.worktrees.making import open_worktree
from enclave_tui.panel.changes.text import coverage_line
from enclave_tui.settings.scopes import Selection


@pytest.fixture
def folder(workspace):
    for number in range(60):
        write(workspace / f"src/{number}.txt", str(number))
    repository(workspace)
    return Path(open_worktree(Selection(str(workspace)), "agent-1")[0].folder)


async def test_the_warning_leads_to_a_checkpoint_and_not_to_the_base(folder):
    async with open_panel(size=NARROW, workspace=folder) as panel:
        with OutsideRun("sh", "-c", "read x; rm -r src; read x", cwd=folder) as run:
            await panel.until(lambda: panel.app.runs.changes.recording)
            run.send_line()
            await panel.until(lambda: "! 60 files deleted" in panel.rows()[0])
            assert "shop [agent-1]" in panel.rows()[0]
            await panel.press("6")
            await panel.sees("60 deleted", "U restore all")
            await panel.press("U")
            await panel.sees("This will restore 60 paths.")
            assert "working…" not in panel.text()
            await panel.confirm("y")
            await panel.sees("Nothing has changed")
    assert (folder / "src/59.txt").read_text() == "59"


async def test_the_diffs_title_is_whole_when_the_tab_first_opens(folder):
    async with open_panel(size=NARROW, workspace=folder) as panel:
        with OutsideRun("sh", "-c", "read x; git rm -qr src; read x", cwd=folder) as run:
            await panel.until(lambda: panel.app.runs.changes.recording)
            run.send_line()
            await panel.until(lambda: "! 60 files deleted" in panel.rows()[0])
            await panel.press("6")
            await panel.sees("─ the shared git folder ─")
            await panel.press("U")
            await panel.sees("This will revert 1 path and restore 60 paths.")


def test_a_warning_leaves_no_stub_of_what_is_not_covered():
    gaps = [LeftOut("node_modules", "can be rebuilt", 0)]
    warnings = ["64 files deleted", "agent-2 moved back 1 commit"]
    assert coverage_line(gaps, warnings, 78).plain.split("  ")[-1].strip() == "n 1 not covered"
    assert "Not covered: node_modules " in coverage_line(gaps, warnings, 198).plain


async def test_the_base_row_shows_the_way_to_an_undo(folder):
    with OutsideRun("rm", "src/0.txt", cwd=folder) as run:
        await run.output()
    async with open_panel(size=NARROW, workspace=folder) as panel:
        await panel.press("6")
        await panel.sees("▸base main", "undo")
        await panel.press("U")
        await panel.sees("Select the checkpoint")
        await panel.press("end")
        await panel.sees("U restore all")
        await panel.press("U")
        await panel.sees("restore  src/0.txt")
        await panel.confirm("y")
        await panel.until((folder / "src/0.txt").exists)


async def test_the_shared_git_folder_is_named_in_words(folder):
    with OutsideRun("git", "commit", "--allow-empty", "-m", "work", cwd=folder) as run:
        await run.output()
    async with open_panel(size=NARROW, workspace=folder) as panel:
        await panel.press("6")
        await panel.sees("▸base main")
        await panel.press("U", "end")
        await panel.sees("M git: agent-1", "─ the shared git folder ─")
        await panel.press("U")
        await panel.sees("revert   the shared git folder  (agent-1")
        assert "../" not in panel.text()


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("../../../src/shop/.git", "the shared git folder"),
        ("../shop.git/refs/heads/a.git/b", "branch a.git/b"),
        ("../shop.git/info/a.git/b", "info/a.git/b in the shared git folder"),
        ("vendor/.git", "vendor/.git"),
    ],
)
def test_only_a_path_outside_the_workspace_is_put_in_words(path, words):
    assert in_words(path) == words
