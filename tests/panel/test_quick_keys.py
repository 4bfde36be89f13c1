"""A choice is that of the moment of Enter, whatever keys follow it."""

from panel_support import open_panel

from enclave_tui.panel.run import launcher_memory


async def test_the_palette_runs_what_was_selected_at_enter():
    async with open_panel() as panel:
        await panel.press("ctrl+p", *"go to")
        await panel.sees("Go to Profile")
        await panel.press("down")
        title = panel.app.screen._matches[1].title
        panel.send("enter", *" doctor")
        await panel.until(lambda: panel.app.active_tab != "run")
        assert title == f"Go to {panel.app.active_tab.title()}" != "Go to Doctor"


async def test_a_double_enter_starts_only_the_selected_command(workspace):
    for command in (["echo", "older"], ["echo", "newer"]):
        launcher_memory.remember(str(workspace), command, [])
    async with open_panel() as panel:
        await panel.sees("echo older")
        await panel.press("down")
        programs = panel.app.focused
        programs.action_select()
        programs.action_select()
        await panel.sees("exited 0")
        assert panel.pane.screen_text() == "older"
