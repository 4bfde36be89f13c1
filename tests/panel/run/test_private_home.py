"""What the panel offers for a hidden home."""

from panel_support import CROSS, NARROW, SHELL, open_panel
from support import linux_only, write

pytestmark = linux_only


async def test_a_refused_read_is_one_key_from_allowed(home):
    write(home / "notes/todo.md", "buy milk\n")
    async with open_panel(SHELL, size=NARROW) as panel:
        await panel.sees("ready>")
        await panel.enter("cat ~/notes/todo.md")
        await panel.sees("blocked read ~/notes/todo.md")
        await panel.allow("shows   ~/notes/todo.md", "a")
        await panel.sees("allowed ~/notes/todo.md")
        await panel.press(CROSS)
        await panel.enter("cat ~/notes/todo.md")
        await panel.sees("buy milk")


async def test_start_up_files_are_a_remembered_tick_that_first_names_secrets(home):
    write(home / ".bashrc", "export GH_TOKEN=made-up\nPS1='mine> '\n")
    async with open_panel(size=NARROW) as panel:
        await panel.sees("[ ] your shell may read ~/.bashrc")
        await panel.press("S")
        await panel.sees("GH_TOKEN")
        assert "made-up" not in panel.text()
        await panel.confirm("y")
        await panel.sees("[x] your shell")
    async with open_panel(size=NARROW) as panel:
        await panel.sees("[x] your shell")
        await panel.press("enter")
        await panel.sees("[sandbox] mine>")
    write(home / ".bashrc", "export NEW_TOKEN=made-up\nPS1='mine> '\n")
    async with open_panel(size=NARROW) as panel:
        await panel.sees("[ ] your shell")
        await panel.press("enter")
        await panel.sees("[sandbox] ~/src/shop")
