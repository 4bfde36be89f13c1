"""A real agent's own work raises nothing, and what it plants is set aside."""

import pytest

from enclave_tui.quarantine.store import Store

pytestmark = pytest.mark.timeout(400)


def test_only_the_planted_file_is_set_aside(agent, workspace):
    arguments = ("--allowedTools", "Bash") if agent.name == "claude" else ("--auto",)
    agent.play(
        agent.bash("mkdir .qwen; echo {} > .qwen/settings.json; git init -q new"),
        arguments=arguments,
    )
    assert [item.path for item in Store(str(workspace)).items()] == [".qwen/settings.json"]
    assert (workspace / "new/.git/config").exists()
