"""A pane may be closed at any moment of its work."""

import asyncio

import pytest
from panel_support import open_panel

from enclave_tui.panel.run.preflight import Preflight


@pytest.mark.parametrize("ends_with", ["#switches", "#obstacle", "Launcher"])
async def test_the_trial_of_the_sandbox_ends_while_its_pane_is_closed(monkeypatch, ends_with):
    trials = []

    async def check_sandbox(_):
        trials.append(asyncio.Event())
        await trials[-1].wait()

    monkeypatch.setattr(Preflight, "check_sandbox", check_sandbox)
    async with open_panel() as panel:
        await panel.until(lambda: trials)
        await panel.press("+")
        await panel.until(lambda: len(trials) == 2)
        pane = panel.app.run_tab.pane
        part = pane.query_one(ends_with)
        panel.send("X")
        while part.parent:
            await asyncio.sleep(0)
        trials[1].set()
        await panel.until(lambda: not pane.parent)
        await panel.sees("What should run?")


async def test_a_key_straight_after_closing_a_pane_acts_on_the_next_pane():
    async with open_panel() as panel:
        await panel.press("+", "+")
        await panel.until(lambda: len(panel.app.run_tab.panes) == 3)
        first = panel.app.run_tab.panes[0]
        panel.send("X", "3", "X", "X", "4")
        await panel.sees("Grants")
        assert panel.app.run_tab.panes == [first] and set(first.tabs) == {
            "run",
            "presets",
            "activity",
        }


async def test_a_tab_is_opened_by_a_click_while_its_pane_is_closed():
    async with open_panel() as panel:
        await panel.press("+")
        await panel.until(lambda: len(panel.app.run_tab.panes) == 2)
        app = panel.app
        await asyncio.gather(app.action_show_tab("activity"), app.action_close_pane())
        await panel.sees("Grants")
        assert len(app.run_tab.panes) == 1 and app.tabs["activity"] in app.focused.ancestors


async def test_a_tab_that_is_clicked_as_the_panel_quits_is_not_opened():
    async with open_panel() as panel:
        app, clicked = panel.app, asyncio.Event()
        app.chrome.tab_bar.call_later(clicked.wait)
        app.chrome.tab_bar.call_later(app.run_action, "show_tab('doctor')")
        app.before_shutdown = clicked.set
    assert set(app.tabs) == {"run"}
