"""Each agent comes back from a restart in its own conversation, and not in a later one."""

import asyncio

import pytest
from agent_support import FINISHED
from panel_support import open_panel
from real_agents.test_in_the_pane import say
from support import enclave, write

pytestmark = pytest.mark.timeout(400)


@pytest.mark.parametrize("has_spoken", [True, False])
async def test_a_restart_resumes_its_own_conversation(agent, model, home, has_spoken):
    # Even Linux can't open a hidden folder live while a denied pattern reaches into it.
    write(home / "notes/file")
    flags = agent.flags({"filesystem.home": "hidden", "filesystem.deny_read": ["~/notes/*.pem"]})
    assignments = tuple(flag.removeprefix("--set=") for flag in flags)
    async with open_panel(agent.interactive, assignments=assignments) as panel:
        await panel.sees(agent.ready)
        model.play()
        if has_spoken:
            await say(panel, "remember the walrus")
            await panel.sees(f"{FINISHED}-1")
        # A quick agent shows its prompt before the panel lists its run.
        await panel.until(lambda: panel.app.runs.live)
        (first,) = panel.app.runs.live
        agent.play()
        assert "restarts now" in enclave("allow", "--write", home / "notes").stdout
        await panel.until(lambda: first not in panel.app.runs.live and panel.app.runs.live)
        # The old screen may still show, and a failed attempt to resume comes first.
        await asyncio.sleep(15)
        await panel.sees(f"{FINISHED}-1" if has_spoken else agent.ready)
        model.play()
        await say(panel, "what was it")
        await panel.sees(f"{FINISHED}-3")
    assert ("remember the walrus" in str(model.messages)) == has_spoken
    assert "'go'" not in str(model.messages)
