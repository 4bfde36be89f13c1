"""The launcher remembers commands, and says what a run can reach."""

import pytest
from panel_support import NARROW, open_panel
from support import write

from enclave_tui.base import locations
from enclave_tui.panel.run import launcher_memory
from enclave_tui.panel.shared.policy_words import reach_line
from enclave_tui.settings.settings import Layer, Settings


async def test_an_agents_flags_are_remembered_for_the_next_panel(scratch, monkeypatch):
    monkeypatch.setenv("PATH", f"{scratch / 'bin'}:/usr/bin:/bin")
    write(scratch / "bin/aider", '#!/bin/sh\necho "got $*"\n', 0o755)
    async with open_panel(size=NARROW) as panel:
        await panel.sees("Writes this folder · home hidden · listed hosts")
        await panel.press("right")
        await panel.enter("--model '[b] 4'")
        await panel.sees("got --model [b] 4", "exited 0")
    async with open_panel(size=NARROW) as panel:
        await panel.sees("aider --model '[b] 4'  recent")
        await panel.press("enter")
        await panel.sees("got --model [b] 4")


def test_each_project_has_its_own_and_a_damaged_one_is_replaced(workspace):
    project = str(workspace)
    write(f"{locations.project_state(project)}/launcher.json", '{"format": 1, "commands": [7]}')
    for word in "aba":
        launcher_memory.remember(project, [word], ["claude"])
    assert launcher_memory.recall(project) == ([["a"], ["b"]], ["claude"])
    assert launcher_memory.recall(f"{project}2") == ([], [])


@pytest.mark.parametrize(
    ("values", "line"),
    [
        ({"preset": "free"}, "No sandbox: all your files, and any host."),
        (
            {"sandbox.workspace": "read-only", "network.mode": "none"},
            "Reads this folder · home hidden · no network",
        ),
        (
            {"filesystem.allow_write": ("~/a",), "network.allowed_domains": ("*",)},
            "Writes this folder · 1 more path · home hidden · any host",
        ),
    ],
)
def test_the_reach_follows_the_settings(values, line, workspace):
    assert reach_line(Settings(str(workspace), [Layer("flags", "", values)]), ()) == line
