"""A day's work with each agent, by keys, in the real panel."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from agent_support import FINISHED
from panel_support import CROSS, SHELL, open_panel
from support import logged, write

pytestmark = pytest.mark.timeout(400)


@asynccontextmanager
async def panel_with(agent, command, preset="protected", settings=None):
    assignments = tuple(flag.removeprefix("--set=") for flag in agent.flags(settings))
    async with open_panel(command, preset=preset, assignments=assignments) as panel:
        yield panel


async def say(panel, text):
    panel.send(*text)
    await panel.sees(text)
    # Enter that comes with the text would count as part of a paste.
    await asyncio.sleep(0.5)
    await panel.press("enter")


async def answer(panel, words, key):
    runs = panel.app.runs
    await panel.until(lambda: runs.waiting)
    [(request_id, asked)] = runs.waiting.items()
    assert words in asked.request.summary
    await panel.answer(key)
    await panel.until(lambda: request_id not in runs.waiting)


async def to_pane(panel):
    if panel.app.focused is not panel.pane:
        await panel.press(CROSS)


async def leave(panel):
    await to_pane(panel)
    await say(panel, "/exit")
    await panel.sees("exited 0")


async def test_a_session_and_the_next(agent, model, workspace):
    write(workspace / "build/keep")
    model.play(
        *agent.edit(workspace / "README", "hello", "goodbye"),
        agent.bash("git status --short"),
        agent.bash("touch approved"),
        agent.bash("rm -rf build"),
        agent.bash("enclave unboxexec -- expr 40 + 2"),
    )
    async with panel_with(agent, agent.interactive) as panel:
        await panel.sees(agent.ready)
        await say(panel, "remember the walrus")
        await answer(panel, "touch approved", "a")
        await answer(panel, "rm -rf build", "d")
        await answer(panel, "expr 40 + 2", "a")
        await panel.sees(f"{FINISHED}-1")
        await leave(panel)

    *_, status, _, denied, on_host = model.results()
    assert (workspace / "README").read_text() == "goodbye\n"
    assert "M README" in status
    assert (workspace / "approved").exists()
    assert (workspace / "build/keep").exists()
    assert "denied by the user" in denied
    assert "42" in on_host
    assert [each["kind"] for each in logged("--all", event="asked")] == [
        "command",
        "command",
        "unboxexec",
    ]
    assert not logged("--all", event="notice")

    model.play()
    async with panel_with(agent, [*agent.interactive, "--continue"]) as panel:
        await panel.sees(f"{FINISHED}-1")
        await say(panel, "what was it")
        await panel.sees(f"{FINISHED}-2")
        await leave(panel)
    assert "remember the walrus" in str(model.messages)


async def test_started_from_a_shell_it_is_reviewed_once(agent, model, workspace, home):
    model.play(agent.bash("date >approved; date >~/elsewhere"), agent.bash("touch denied"))
    settings = {"agents": [agent.name], "guard.mode": "on"}
    async with panel_with(agent, SHELL, "isolated", settings) as panel:
        await panel.sees("ready>")
        await panel.enter(" ".join(agent.interactive))
        await answer(panel, agent.name, "a")
        await to_pane(panel)
        await panel.sees(agent.ready)
        await say(panel, "go on then")
        await answer(panel, "date >approved", "a")
        await answer(panel, "touch denied", "d")
        await panel.sees(FINISHED)
    assert (workspace / "approved").exists()
    assert not (workspace / "denied").exists()
    assert len(logged("--all", event="asked")) == 3
    assert "enclave allow --write" in str(model.messages)


async def test_interrupting_the_agent_withdraws_its_request(agent, model, workspace):
    model.play(agent.bash("touch late"))
    async with panel_with(agent, agent.interactive) as panel:
        await panel.sees(agent.ready)
        await say(panel, "go on then")
        await panel.waiting(1)
        # OpenCode wants it twice.
        for _ in range(2):
            await panel.press("escape")
            await asyncio.sleep(0.5)
        await panel.waiting(0)
    assert not (workspace / "late").exists()


async def test_a_command_that_the_user_types_runs_at_once(claude, workspace):
    async with panel_with(claude, claude.interactive) as panel:
        await panel.sees(claude.ready)
        await panel.press("!")
        await say(panel, "touch typed")
        await panel.until((workspace / "typed").exists)


async def test_opencode_does_not_ask_again(opencode, model, workspace, monkeypatch):
    opencode.set_up(monkeypatch, permission={"bash": "ask"})
    model.play(opencode.bash("touch approved"))
    async with panel_with(opencode, ["opencode"]) as panel:
        await panel.sees(opencode.ready)
        await say(panel, "go on then")
        await answer(panel, "touch approved", "a")
        await panel.sees(FINISHED)
    assert (workspace / "approved").exists()
