"""With no review, a real agent's commands are still preceded by checkpoints."""

import json

import pytest
from support import enclave, write

pytestmark = pytest.mark.timeout(400)


def test_each_command_can_be_undone(agent, workspace):
    write(".env", "key\n")
    lines = ["echo step > .env", "rm .env README"]
    arguments = ("--allowedTools", "Bash") if agent.name == "claude" else ()
    agent.play(*map(agent.bash, lines), arguments=arguments)
    assert not (workspace / "README").exists()
    listed = map(json.loads, enclave("checkpoint", "--list", "--json").stdout.splitlines())
    steps = {each["label"]: each["id"] for each in listed if each["kind"] == "command"}
    assert list(steps) == lines
    for words, text in ((["--to", steps[lines[1]]], "step\n"), ([], "key\n")):
        assert enclave("undo", "--yes", *words).returncode == 0
        assert (workspace / ".env").read_text() == text and (workspace / "README").exists()
