"""Every dialog can be used, and left, by mouse alone."""

import pytest
from panel_support import NARROW, SHELL, asking, open_panel
from support import linux_only, repository

pytestmark = linux_only


@pytest.mark.parametrize("keys_to_focus", ["? help", "/ commands"])
async def test_help_and_the_palette_close(keys_to_focus):
    async with open_panel() as panel:
        for close_hint in ("esc close", " " * 10):
            await panel.click(keys_to_focus)
            await panel.sees("esc close")
            await panel.click(close_hint)
            await panel.until(lambda: len(panel.app.screen_stack) == 1)


async def test_the_folder_picker_goes_up_and_opens(home):
    repository(home / "src/blog")
    async with open_panel(size=NARROW) as panel:
        await panel.click("folder  ~/src/shop")
        await panel.sees("It holds no folders")
        await panel.click("../")
        await panel.click("blog/")
        await panel.sees("~/src/blog/")
        await panel.click("enter open")
        await panel.sees("folder  ~/src/blog")


async def test_a_request_is_read_in_full_and_denied_with_a_message():
    async with open_panel(size=NARROW) as panel:
        with asking("true") as run:
            await panel.click("enter full view")
            await panel.click("esc back")
            await panel.sees("Waiting")
            await panel.until(
                lambda: len(panel.app.screen_stack) == 1 and panel.queue.input_delay.has_passed
            )
            await panel.click("D deny with a message")
            await panel.sees("enter confirm")
            await panel.press(*"later")
            await panel.click("enter confirm")
            assert "later" in await run.output()


async def test_the_border_says_when_keys_go_to_the_panel():
    async with open_panel(SHELL, size=NARROW) as panel:
        await panel.sees("ready>")
        await panel.click("ctrl+] panel")
        await panel.click("esc to type here")
        await panel.until(lambda: panel.app.focused is panel.pane)
        await panel.until(lambda: "to type here" not in panel.text())
        await panel.enter("exit 3")
        await panel.click("n launcher")
        await panel.sees("What should run?", "q quit")
