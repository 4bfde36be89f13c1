"""Each pane's status in the panel, the key to the next that needs you, and notifications."""

import asyncio
import shlex
import shutil

import pytest
from pane_support import detached
from panel.test_real_terminal import Window
from panel_support import CROSS, NARROW, PANEL, open_panel
from services.test_status import notified, report  # noqa: F401
from support import wait_for, write
from textual import events

from enclave_tui.panel import notifier


def turn(name, ending):
    wait = f"until [ -e {name} ]; do sleep 0.05; done"
    return f"printf '{report('working')}'; {wait}; printf '{ending}'; cat"


@pytest.fixture
def written(monkeypatch):
    seen = []
    monkeypatch.setattr(notifier, "write_to_terminal", lambda _, text: seen.append(text))
    return seen


async def test_one_key_goes_to_the_pane_that_needs_you(workspace, written):
    detached(turn("one", report("done")))
    detached(turn("two", report("blocked", "May I?\a\x1b\\")))
    async with open_panel(["sh", "-c", turn("three", report("done"))], size=NARROW) as panel:
        done, asking, own = panel.app.run_tab.panes
        await panel.until(lambda: panel.text().count("working") == 3)
        for name in ("one", "two", "three"):
            write(workspace / name)
        await panel.sees("finished", "needs you", "idle")
        await panel.until(lambda: len(written) == 2)
        await panel.press(CROSS)
        await panel.sees("! next for you")
        await panel.press("!")
        await panel.until(lambda: panel.app.focused is asking.terminal)
        asking.terminal.stop()
        await panel.until(lambda: not asking.running and not asking.state)
        await panel.press("!")
        await panel.until(lambda: panel.app.focused is done.terminal)
        await panel.until(lambda: "finished" not in panel.text())
        assert own.state == "idle"
    assert sorted(written) == [
        "\x1b]9;enclave: sh in shop has finished\a",
        "\x1b]9;enclave: sh in shop needs you: May I?\\x07\\e\\\a",
    ]


@pytest.mark.parametrize("way", ["auto", "desktop", "off"])
async def test_a_card_calls_a_user_who_is_in_another_window(way, written, notified):  # noqa: F811
    command = ["sh", "-c", "until [ -e go ]; do sleep 0.05; done; enclave unboxexec -- echo hi"]
    async with open_panel(command, assignments=(f"panel.notify='{way}'",)) as panel:
        await panel.until(lambda: panel.app.runs.live)
        panel.app.post_message(events.AppBlur())
        await panel.until(lambda: not panel.app.app_focus)
        write("go")
        await panel.waiting(1)
        await (asyncio.sleep(1) if way == "off" else panel.until(lambda: written or notified()))
    line = "sh in shop needs you: echo hi"
    assert written == ([f"\x1b]9;enclave: {line}\a"] if way == "auto" else [])
    assert notified() == ([line] if way == "desktop" else [])


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_a_notification_passes_through_tmux(scratch, workspace):
    panel = shlex.join([*PANEL, "sh", "-c", turn("go", report("done"))])
    with Window(scratch / "inner", panel) as inner:
        inner.tmux("set", "-g", "allow-passthrough", "on")
        attach = f"TMUX= tmux -S {scratch}/inner attach"
        with Window(scratch / "outer", attach) as outer:
            outer.tmux("pipe-pane", f"cat >{scratch}/shown")
            outer.until("working")
            outer.press("C-]", "4")
            outer.until("Grants")
            write(workspace / "go")
            sequence = b"\x1b]9;enclave: sh in shop has finished\a"
            wait_for(lambda: sequence in (scratch / "shown").read_bytes())
