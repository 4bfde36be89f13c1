"""Each agent's status through a turn in which it asks at its own prompt."""

import asyncio

import pytest
from agent_support import FINISHED, Claude, Codex, Copilot, Gemini, OpenCode
from real_agents.test_in_the_pane import panel_with, say

pytestmark = pytest.mark.timeout(400)
COMMANDS = {
    Copilot: ["copilot"],
    Codex: ["codex"],
    Gemini: ["gemini", "--skip-trust", "-m", "gemini-2.5-flash"],
}
READY = {Codex: "Ask Codex"}


@pytest.mark.parametrize("kind", [Claude, OpenCode, Copilot, Gemini, Codex])
async def test_it_works_asks_and_finishes(kind, set_up, model, monkeypatch):
    agent = set_up(kind)
    if kind is OpenCode:
        agent.set_up(monkeypatch, permission={"bash": "ask"})
    model.play(agent.bash("sleep 2; touch made; echo true | sh"))
    async with panel_with(agent, COMMANDS.get(kind) or agent.interactive, "isolated") as panel:
        pane = panel.app.run_tab.pane
        if kind is Copilot:
            await panel.sees("Do you trust")
            await asyncio.sleep(1)
            await panel.press("enter")
            await asyncio.sleep(2)
        else:
            await panel.sees(READY.get(kind) or agent.ready)
        await say(panel, "go on then")
        # Codex asks nothing before this command.
        if kind is not Codex:
            await panel.sees("needs you")
            await asyncio.sleep(1)
            await panel.press("enter")
        await panel.until(lambda: pane.state == "working")
        await panel.sees(FINISHED)
        await panel.until(lambda: pane.state == "idle")
