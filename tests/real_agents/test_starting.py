"""Codex and Gemini CLI start with no flags and no questions, and Claude sees a new server."""

import asyncio
import json

import pytest
from agent_support import FINISHED, Codex, Gemini
from real_agents import test_restart
from real_agents.test_in_the_pane import panel_with, say

pytestmark = pytest.mark.timeout(400)


@pytest.mark.parametrize("kind", [Codex, Gemini], ids=["codex", "gemini"])
async def test_it_starts_at_its_prompt(set_up, kind, model, workspace, monkeypatch):
    agent = set_up(kind)
    monkeypatch.setenv("GEMINI_MODEL", "gemini-2.5-flash")
    # Gemini can save its trust in a folder, and asks once.
    monkeypatch.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
    model.play(agent.bash("cat README"))
    async with panel_with(agent, [agent.name], preset="isolated") as panel:
        await panel.sees(agent.ready)
        await say(panel, "remember the walrus")
        await panel.sees(FINISHED)
    assert "hello" in model.results()[0]


@pytest.mark.parametrize("kind", [Codex, Gemini], ids=["codex", "gemini"])
async def test_a_restart_resumes(set_up, kind, model, home, monkeypatch):
    agent = set_up(kind)
    agent.interactive = (agent.name,)
    monkeypatch.setenv("GEMINI_MODEL", "gemini-2.5-flash")
    monkeypatch.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
    await test_restart.test_a_restart_resumes_its_own_conversation(agent, model, home, True)


async def test_gemini_keeps_its_way_to_sign_in_after_its_question_of_trust(set_up, model, home):
    agent = set_up(Gemini)
    model.play()
    async with panel_with(agent, ["gemini", "-m", "gemini-2.5-flash"], preset="isolated") as panel:
        await panel.sees("Trust folder")
        await asyncio.sleep(0.5)
        await panel.press("enter")
        await panel.until(lambda: agent.ready in panel.text().partition("is restarting")[2])
        await say(panel, "hello")
        await panel.sees(FINISHED)
    assert not (home / ".gemini/gemini-credentials.json").exists()


def test_claude_sees_a_server_that_the_host_added(claude, home):
    assert "No MCP servers" in claude.run("claude", "mcp", "list").stdout
    config = json.loads((home / ".claude.json").read_text())
    config["mcpServers"] = {"added-later": {"command": "true"}}
    (home / ".claude.json").write_text(json.dumps(config))
    assert "added-later" in claude.run("claude", "mcp", "list").stdout
