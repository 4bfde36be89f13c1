"""The panel key is the user's choice, and every hint names the one in force."""

from panel_support import CROSS, NARROW, SHELL, open_panel
from support import enclave, write


async def test_a_chosen_key_leaves_the_pane_and_the_usual_one_goes_to_the_command(home):
    write(home / ".config/enclave/config.toml", '[panel]\nkey = "ctrl+g"\n')
    async with open_panel(SHELL, size=NARROW) as panel:
        await panel.sees("ready>", "ctrl+g panel")
        await panel.enter("cat -v")
        await panel.press(CROSS, "enter")
        await panel.sees("^]")
        await panel.press("ctrl+c")
        await panel.enter("enclave unboxexec -- true")
        await panel.sees("ctrl+g to answer")
        assert "ctrl+]" not in panel.text()
        write(home / ".config/enclave/config.toml", '[panel]\nkey = "f2"\n')
        await panel.sees("f2 to answer", "f2 panel")
        await panel.press("f2")
        await panel.until(lambda: panel.app.focused is panel.app.run_tab.side.queue)
        await panel.press("question_mark")
        await panel.dialog_ready()
        text = panel.app.screen.query_one("Markdown").source
        assert "`f2` and `F12`" in text and "ctrl+]" not in text


async def test_a_plain_key_switches_the_preset():
    async with open_panel(SHELL) as panel:
        await panel.sees("ready>")
        await panel.press("f12")
        await panel.sees("P preset")
        await panel.press("P")
        await panel.sees("protected", "reviewed")


def test_a_workspace_cant_choose_the_key(workspace):
    write(workspace / "enclave.toml", '[panel]\nkey = "f2"\n')
    assert "may not set panel.key" in enclave("run", "true").stderr
