"""Several panes in one panel."""

import os

from hypothesis import given
from hypothesis import strategies as st
from panel_support import CROSS, NARROW, SHELL, asking, open_panel
from support import processes_with

from enclave_tui.panel.run.pane_strip import Label, strip


async def second_pane(panel, line, folder=None):
    await panel.press(CROSS, "+")
    await panel.sees("What should run?")
    if folder:
        await panel.press("f")
        await panel.sees("Choose a workspace")
        await panel.enter(f"/{folder}")
        await panel.sees(f"folder  ~/{folder.name}")
    await panel.press("tab")
    await panel.enter(line)
    await panel.until(lambda: panel.app.run_tab.pane.run)


async def test_each_pane_has_its_own_folder_and_preset(home, workspace):
    (blog := home / "blog").mkdir()
    async with open_panel(SHELL) as panel:
        await panel.sees("ready>")
        await panel.press(CROSS, "+", "f")
        await panel.sees("Choose a workspace")
        await panel.enter(f"/{blog}")
        await panel.sees("folder  ~/blog")
        await panel.press("alt+s")
        await panel.sees("Preset for the next run")
        await panel.press("home", "down", "down", "down", "enter")
        await panel.sees("Danger")
        await panel.confirm("y")
        await panel.press("tab")
        await panel.enter("""sh -c 'echo "in $PWD [$ENCLAVE_SANDBOX]"; read _'""")
        await panel.sees(f"in {blog} []", "env · shop", "sh · blog", " HOST ")
        assert "~/blog" in panel.rows()[0] and "NO SANDBOX" in panel.rows()[0]

        await panel.press(CROSS, "3")
        await panel.sees("Next run: free")
        await panel.press("[")
        await panel.sees("Next run: isolated")
        assert "~/src/shop" in panel.rows()[0] and "NO SANDBOX" not in panel.rows()[0]

        await panel.press("]", "+")
        await panel.sees("folder  ~/blog", "preset  isolated")


async def test_a_pane_out_of_sight_is_run_on_and_shows_that_it_waits(home):
    (blog := home / "blog").mkdir()
    script = "until [ -e go ]; do sleep 0.05; done; enclave unboxexec -- echo from-the-host"
    async with open_panel(["sh", "-c", script], size=NARROW) as panel:
        await panel.until(lambda: panel.app.run_tab.pane.run)
        await second_pane(panel, "cat", blog)
        open("go", "w").close()
        await panel.sees("sh · shop  ● 1 │ cat · blog ×", "from    ~/src/shop")
        assert panel.app.focused is panel.pane
        await panel.answer("a")
        await panel.sees("sh · shop done")
        assert "from-the-host" not in panel.text()
        await panel.click("sh · shop")
        await panel.sees("from-the-host", "exited 0")


async def test_a_bell_out_of_sight_marks_its_pane():
    script = r"until [ -e go ]; do sleep 0.05; done; printf '\a'; read _"
    async with open_panel(["sh", "-c", script]) as panel:
        await panel.until(lambda: panel.app.run_tab.pane.run)
        await second_pane(panel, "cat")
        open("go", "w").close()
        await panel.sees("sh · shop rang")
        await panel.press(CROSS, "]")
        await panel.sees("sh · shop ×")


async def test_closing_a_pane_asks_and_ends_only_its_command():
    nap = f"sleep 900.{os.getpid()}3"
    async with open_panel(SHELL) as panel:
        await panel.sees("ready>")
        await second_pane(panel, nap)
        await panel.click("×")
        await panel.sees("sleep is still running")
        await panel.confirm("y")
        await panel.sees("ready>", "+ new pane")
        await panel.until(lambda: not processes_with(nap))
        await panel.press("X", CROSS)
        await panel.enter("echo $((6 * 7))")
        await panel.sees("42")


async def test_quitting_asks_once_for_every_pane():
    async with open_panel(SHELL) as panel:
        await panel.sees("ready>")
        await second_pane(panel, "cat")
        await panel.press(CROSS, "q")
        await panel.sees("2 commands are still running", "env  in ~/src/shop", "cat  in ~/src/shop")
        panel.send("y")
        await panel.until(lambda: panel.app.return_code == 0)


async def test_an_edit_stays_with_its_pane_and_can_stop_the_quit():
    async with open_panel() as panel:
        await panel.press("3")
        await panel.sees("Next run")
        await panel.press("f", "space")
        await panel.until(lambda: panel.app.tabs["presets"].unsaved)
        await panel.press("+", "3")
        await panel.sees("Next run")
        assert not panel.app.tabs["presets"].unsaved
        await panel.press("q")
        await panel.sees("discard")
        assert panel.app.tabs["presets"].unsaved and panel.app.return_code is None


async def test_panes_by_mouse_and_by_palette():
    async with open_panel(SHELL) as panel:
        await panel.sees("ready>")
        await panel.click("+ new pane")
        await panel.sees("What should run?")
        await panel.enter("/go to pane env")
        await panel.sees("ready>")
        assert panel.app.focused is panel.pane
        await panel.press(CROSS)
        await panel.enter("/next pane")
        await panel.sees("What should run?")
        await panel.enter("/close this pane")
        await panel.sees("ready>", "+ new pane")


@given(
    st.lists(st.integers(0, 3), min_size=2, max_size=32), st.integers(0, 31), st.integers(74, 200)
)
def test_the_strip_fits_and_loses_no_waiting_request(waiting, current, width):
    current %= len(waiting)
    labels = [
        Label(f"agent{n}", "/src/a-long-folder-name", count) for n, count in enumerate(waiting)
    ]
    line = strip(labels, current, width)
    shown = [int(part.split()[0]) for part in line.plain.split("●")[1:]]
    assert line.cell_length <= width and f"agent{current} " in line.plain
    assert sum(shown) == sum(waiting)


async def test_a_command_that_starts_leaves_the_focus_on_a_card():
    async with open_panel() as panel:
        with asking("true"):
            await panel.waiting(1)
            await panel.press(CROSS)
            await panel.until(lambda: panel.app.focused is panel.queue)
            panel.app.run_tab.pane.launch(SHELL, ())
            await panel.sees("ready>")
            assert panel.app.focused is panel.queue
