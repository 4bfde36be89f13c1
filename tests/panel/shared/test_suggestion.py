"""Picking from a run's suggested settings, and saving them."""

import pytest
from panel_support import NARROW, WIDE, open_panel

from enclave_tui.blocked.refusal import Refusal
from enclave_tui.protocol.log import Log
from enclave_tui.settings.scopes import Selection, load_settings


@pytest.fixture
def refusals(workspace, home):
    log = Log(str(workspace), "r1")
    log.write("started", "sh")
    rows = [
        Refusal("write", f"{home}/notes", "a rule", id=1),
        Refusal("connect", "example.com:443", "a rule", id=2),
        Refusal("read", f"{home}/.ssh/id_rsa", "a rule", id=3),
        Refusal("write", "/usr/x.pyc", "a rule", id=4, noise=True),
    ]
    for row in rows:
        log.write("refused", row.target, by="rule", data=row._asdict())


async def open_suggestions(panel):
    await panel.press("4")
    await panel.sees("s suggest")
    await panel.press("s")
    await panel.sees("What would have let run r1 through")


@pytest.mark.parametrize("size", [NARROW, WIDE])
async def test_what_is_picked_is_saved_where_it_was_chosen(refusals, workspace, size):
    async with open_panel(size=size) as panel:
        await open_suggestions(panel)
        await panel.sees("Left out: 1 harmless", "[ ] DANGER", '"example.com"', '"~/notes"')
        await panel.press("space")
        await panel.until(lambda: '"example.com"' not in panel.text())
        await panel.click(" project ")
        await panel.sees("enclave.toml (new)")
        await panel.press("ctrl+s")
        await panel.sees("Saved for the next run")
    settings = load_settings(Selection(str(workspace)))
    assert settings["filesystem.allow_write"] == ("~/notes",)
    assert settings.origins["filesystem.allow_write"][-1].scope == "project"
    assert not settings["network.allowed_domains"] and not settings["filesystem.allow_read"]


async def test_a_secret_takes_a_confirmation_and_cancelling_saves_nothing(refusals, home):
    async with open_panel() as panel:
        await open_suggestions(panel)
        await panel.press("down", "down", "space")
        await panel.sees("Allow this?")
        await panel.press("escape")
        await panel.sees("[ ] DANGER")
        await panel.press("space")
        await panel.sees("Allow this?")
        await panel.confirm("y")
        await panel.sees("[x] DANGER", '"~/.ssh/id_rsa"')
        await panel.press("escape")
        await panel.sees("s suggest")
    assert not list(home.rglob("*.toml"))


async def test_a_run_that_needed_nothing_says_so(workspace):
    Log(str(workspace), "r1").write("started", "sh")
    async with open_panel() as panel:
        await panel.press("4")
        await panel.sees("s suggest")
        await panel.press("s")
        await panel.sees("nothing to suggest")
