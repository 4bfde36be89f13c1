"""Where the keys go, and what gets the window's room."""

import pytest
from panel_support import CROSS, NARROW, WIDE, asking, open_panel
from support import write

from enclave_tui.decision.kinds import CommandLine
from enclave_tui.decision.request import Request
from enclave_tui.panel.run import card
from enclave_tui.protocol.control_client import Asked
from enclave_tui.protocol.directory import RunInfo

AGENT = ["sh", "-c", 'echo up; while read -r line; do echo "got<$line>"; done']


async def answered(panel):
    await panel.sees("up", "TYPING IN sh")
    with asking("true"):
        await panel.answer("a")
        await panel.waiting(0)
    await panel.sees("PANEL KEYS")


async def test_habitual_keys_after_an_answer_are_never_a_prompt():
    async with open_panel(AGENT, size=NARROW) as panel:
        await answered(panel)
        await panel.press(CROSS, "4", "enter")
        await panel.sees("Enter wasn't sent")
        await panel.enter("2")
        await panel.sees("got<42>")
        await answered(panel)
        await panel.press(CROSS, "+")
        await panel.until(lambda: len(panel.app.run_tab.panes) == 2)
        await panel.press("escape")
        await panel.app.action_show_pane(0, enter=True)
        await panel.enter("+1")
        await panel.sees("got<+1>")


async def test_a_key_that_comes_too_soon_says_so():
    async with open_panel(AGENT, size=NARROW) as panel:
        await panel.sees("up")
        await panel.press(CROSS)
        with asking("true"):
            await panel.waiting(1)
            panel.send(*"ta")
            await panel.sees("Key ignored: too soon")
            await panel.until(lambda: "Key ignored" not in panel.text())
            await panel.press("enter")
            panel.send(*"ta")
            await panel.sees("─ Key ignored: too soon")
            assert panel.app.runs.waiting


async def test_a_wide_pane_has_the_whole_width_until_a_list_is_opened():
    async with open_panel(AGENT, size=WIDE) as panel:
        await panel.sees("up")
        with asking("true"):
            await panel.sees("RUN ON HOST")
            assert panel.pane.size.width == WIDE[0] - 2
        await panel.waiting(0)
        await panel.press(CROSS, "b")
        await panel.until(lambda: panel.pane.size.width < WIDE[0] - 40)
        await panel.press("escape")
        await panel.until(lambda: panel.pane.size.width == WIDE[0] - 2)


@pytest.mark.parametrize("lines", [5, 40])
async def test_a_small_windows_card_leaves_the_latest_output_whole(lines):
    tail = "-" * 60 + "end"
    script = f"seq -f '%g{tail}' {lines}; enclave unboxexec true"
    async with open_panel(["sh", "-c", script], size=NARROW) as panel:
        await panel.sees("RUN ON HOST", *(f"│{n}{tail}" for n in range(lines - 4, lines + 1)))


async def test_a_blocked_row_names_its_agent_and_a_short_path(workspace):
    write(workspace / "keys/one")
    rule = 'filesystem.deny_write=["keys"]'
    async with open_panel(["touch", "keys/two"], assignments=(rule,)) as panel:
        await panel.until(lambda: panel.app.runs.feed.unseen)
        await panel.press("b")
        await panel.sees("▸ touch write   keys/two")


def test_a_card_says_a_command_once():
    parts = [("cd src", "allow", "harmless"), ("npm publish --tag next", "ask", "matches no rule")]
    line = CommandLine("cd src && npm publish --tag next", "/srv", parts=parts)
    run = RunInfo("r", 1, ["claude"], "/srv", "protected", "bubblewrap", "open", 0)
    request = Request("r-1", "r", line, "npm publish --tag next: matches no rule", 0)
    fields = card.fields(Asked(run, request), "/srv", most_parts=6)
    text = "\n".join(row.plain for row in card.body(fields, 70, 12).lines)
    assert text.count("npm publish --tag next") == text.count("matches no rule") == 1
