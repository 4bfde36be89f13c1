"""The Changes tab and the header's count, against real runs."""

import asyncio
import gc
import subprocess
import sys
import time

import pytest
from panel_support import CROSS, NARROW, SHELL, OutsideRun, open_panel
from support import enclave, on_host, repository, sandboxed, write

from enclave_tui.checkpoints.history import History
from enclave_tui.checkpoints.store import Limits
from enclave_tui.panel.changes.diff_view import Row, rows_of


async def test_the_tab_follows_a_live_run_and_restores_one_file(workspace):
    write(workspace / "cart.py", "def total(prices):\n    return sum(prices)\n")
    write(workspace / "node_modules/left/index.js")
    script = (
        "read x; sed -i.bak s/sum/max/ cart.py; rm cart.py.bak; read x; echo a: > Makefile; read x"
    )
    async with open_panel(size=NARROW) as panel:
        with OutsideRun("sh", "-c", script) as run:
            await panel.until(lambda: panel.app.runs.changes.recording)
            await panel.press("6")
            await panel.sees("Nothing has changed", "run sh -c", "Not covered: node_modules")
            run.send_line()
            await panel.sees("M cart.py", "+1 -1", "2 +     return max(prices)", "1 change")
            run.send_line()
            await panel.sees("A Makefile", "runs +1", "2 changes", "▸M cart.py")
            await panel.press("u")
            await panel.sees("revert   cart.py", "is still going")
            assert "max" in (workspace / "cart.py").read_text()
            await panel.confirm("y")
            await panel.until(lambda: "M cart.py" not in panel.text())
            await panel.sees("The host may run this file")
    assert "sum" in (workspace / "cart.py").read_text()
    assert (workspace / "Makefile").exists()


@pytest.mark.parametrize("ending", ["", "; read x"])
async def test_a_mass_deletion_warns_on_any_tab_and_is_undone(workspace, ending):
    for number in range(60):
        write(workspace / f"src/{number}.txt", str(number))
    async with open_panel(size=NARROW) as panel:
        await panel.press("4")
        with OutsideRun("sh", "-c", f"read x; rm -r src{ending}") as run:
            await panel.until(lambda: panel.app.runs.changes.recording)
            run.send_line()
            await panel.until(lambda: "! 60 files deleted" in panel.rows()[0])
            await panel.click("! 60 files")
            await panel.sees("60 deleted", "60 changes")
            await panel.press("U")
            await panel.sees("This will restore 60 paths.")
            await panel.confirm("y")
            await panel.sees("Nothing has changed")
            await panel.until(lambda: "changes" not in panel.rows()[0])
    assert (workspace / "src/59.txt").read_text() == "59"


async def test_a_short_command_in_the_pane_is_counted(workspace):
    """By the header, or by the run's own last line if it ended before the panel attached."""
    async with open_panel(["touch", "one", "two"]) as panel:
        await panel.until(lambda: "2 changes" in panel.text())


async def test_lost_history_is_told_in_words_even_when_zoomed(workspace):
    repository(workspace)
    on_host("git commit --allow-empty -m two && git commit --allow-empty -m three")
    async with open_panel(SHELL) as panel:
        await panel.sees("ready>")
        await panel.press(CROSS, "z")
        await panel.until(lambda: panel.app.run_tab.zoomed)
        panel.app.run_tab.focus_main()
        await panel.handled()
        await panel.enter("git reset -q --hard HEAD~2")
        await panel.until(lambda: "moved back 2 commits" in panel.rows()[-1])
        await panel.press(CROSS, "6")
        await panel.sees("git: main moved back 2 commits")
        assert "objects" not in panel.text()


async def test_another_checkpoint_can_be_chosen_and_declining_changes_nothing(workspace):
    sandboxed("echo one > first")
    sandboxed("echo two > second")
    async with open_panel() as panel:
        await panel.press("6")
        await panel.sees("A second")
        assert "A first" not in panel.text()
        await panel.press("tab", "end")
        await panel.sees("A first", "Changed since 1")
        await panel.press("U")
        await panel.sees("remove   first", "remove   second")
        await panel.press("escape", "c")
        await panel.enter("mine")
        await panel.sees("by hand mine", "A first")
    assert (workspace / "first").exists()


async def test_names_and_contents_stay_text(workspace):
    enclave("checkpoint", "-m", "[b]label")
    write(workspace / "[red]a\x1b[2J\n.py", "[@click=app.quit]x[/]\x1b]0;t\x07\u202e\n")
    async with open_panel() as panel:
        await panel.press("6")
        await panel.sees(r"[red]a\e[2J\n.py", r"[@click=app.quit]x[/]\e]0;t\x07\u202e", "[b]label")
        await panel.press("u")
        await panel.sees(r"remove   [red]a\e[2J\n.py")


async def test_no_checkpoints_and_a_damaged_store_are_explained(workspace, home):
    async with open_panel() as panel:
        await panel.press("6")
        await panel.sees("Every run starts with a checkpoint")
        enclave("checkpoint")
        next(home.rglob("checkpoints/journal")).write_text("junk\n")
        await panel.press("r")
        await panel.sees("afresh")


async def test_many_and_large_files_leave_the_loop_free(workspace, request):
    # As the real panel does. Collecting the objects of earlier tests would count as our time.
    gc.freeze()
    request.addfinalizer(gc.unfreeze)
    History(str(workspace), Limits()).take()
    for number in range(10_000):
        write(workspace / f"many/{number // 100}/{number}.txt", "line\n")
    write(workspace / "big.txt", "some text\n" * 5_000_000)
    async with open_panel() as panel:
        await panel.press("6")
        tab, longest = panel.app.tabs["changes"], 0
        while not tab._counts or tab._job.busy:
            before = time.thread_time()
            await asyncio.sleep(0.005)
            longest = max(longest, time.thread_time() - before)
        await panel.sees("10,001 added", "too large to compare")
        assert len(tab._counts) < 100
        assert longest < 0.25


def test_the_first_frame_imports_nothing_of_the_tab():
    code = "import sys, enclave_tui.panel.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "enclave_tui.panel.chrome" in loaded
    assert "panel.changes" not in loaded
    assert "checkpoints.history" not in loaded


def test_rows_are_numbered_and_mark_what_changed_in_a_line():
    lines = ["@@ -4,2 +5,2 @@", " a", "-x = 1;", "+x = 22;", "@@ -9,0 +10,1 @@", "+b"]
    assert rows_of(lines) == [
        Row(" ", "a", 5),
        Row("-", "x = 1;", 5, (4, 5)),
        Row("+", "x = 22;", 6, (4, 6)),
        Row("@", ""),
        Row("+", "b", 10),
    ]
