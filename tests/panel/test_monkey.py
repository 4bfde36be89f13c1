"""Random keys, clicks and sizes, with no waits between them, never crash the panel.

For a longer hunt, name more seeds: PYTEST_MONKEY_SEEDS=100-400 pytest tests/panel/test_monkey.py
"""

import asyncio
import os
import random
import subprocess
from contextlib import nullcontext
from unittest.mock import Mock

import pytest
from panel_support import CROSS, NARROW, WIDE, asking, open_panel
from textual import events
from textual.geometry import Size

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.paths import is_within

FIRST, LAST = map(int, os.environ.get("PYTEST_MONKEY_SEEDS", "1-4").split("-"))
STEPS = 120
# With no slash, dot or tilde among them, what they type into a field is no path out of the home.
KEYS = [
    *"+++XXX[]123456123456!?Pbnqrxyyzfw",
    *"acdegilopstuvACDFGJNRSTU",
    *["escape", "enter", CROSS] * 5,
    *["tab", "down", "up", "space", "ctrl+p", "f1", "ctrl+s"] * 2,
]
COMMANDS = ["new pane", "close this pane", "go to pane", "doctor", "undo", "network", "workspace"]


@pytest.fixture(autouse=True)
def fence(monkeypatch, home, workspace):
    """Whatever is typed, only `cat` is run, only in the scratch home, and no judge is called."""
    monkeypatch.setenv("SHELL", "/bin/cat")
    monkeypatch.setattr("enclave_tui.panel.run.launcher.parse_command", lambda _: ["cat"])
    monkeypatch.setattr(
        "enclave_tui.panel.shared.folder_picker.workspace_problem",
        lambda folder: "" if is_within(folder, str(home / "src")) else "It is too far.",
    )
    monkeypatch.setattr(
        "enclave_tui.judge.check.judge_from", Mock(side_effect=EnclaveError("No judge."))
    )
    subprocess.run(["git", "init", "-q", workspace], check=True)


@pytest.fixture
def unheard(monkeypatch):
    """The errors of subscribers, which Textual only logs."""
    errors = []
    monkeypatch.setattr("textual.signal.log", type("Log", (), {"error": errors.append}))
    return errors


def act(panel, chance):
    app, roll = panel.app, chance.random()
    if len(app.screen_stack) > 1 and chance.random() < 0.3:
        panel.send(chance.choice(["escape", "escape", "y", "d", "enter"]))
    elif roll < 0.08:
        panel.send("ctrl+p", *chance.choice(COMMANDS), "enter")
    elif roll < 0.16:
        x, y = chance.randrange(app.size.width), chance.choice([1, 2, chance.randrange(24)])
        for kind in (events.MouseDown, events.MouseUp):
            app.post_message(kind(None, x, y, 0, 0, 1, False, False, False))
    elif roll < 0.19:
        size = Size(*chance.choice([NARROW, WIDE, (30, 8)]))
        app.post_message(events.Resize(size, size))
    else:
        panel.send(*chance.choices(KEYS, k=chance.choice([1, 1, 2, 5])))


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
async def test_the_panel_survives_a_monkey(seed, unheard, monkeypatch):
    chance = random.Random(seed)
    # From Python 3.12 on, the real app's tasks start eagerly, which Textual's tests leave out.
    asyncio.get_running_loop().set_task_factory(getattr(asyncio, "eager_task_factory", None))
    # Or it would hardly ever get an answer in.
    for module in ("input_delay", "guarded_dialog"):
        monkeypatch.setattr(f"enclave_tui.panel.shared.{module}.INPUT_DELAY_SECONDS", 0)
    with asking("true") if seed % 2 else nullcontext():
        command, size = chance.choice([(), ["cat"]]), chance.choice([NARROW, WIDE])
        async with open_panel(command, size=size) as panel:
            for _ in range(chance.randint(1, STEPS)):
                act(panel, chance)
                for _ in range(chance.choice([0, 0, 1, 3, 10, 40])):
                    await asyncio.sleep(0)
                await asyncio.sleep(chance.choice([0, 0, 0, 0.03]))
            panel.app.exit()
            await panel.until(lambda: not panel.app.is_running)
    assert (panel.app.return_code, unheard) == (0, [])
