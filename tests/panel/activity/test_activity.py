"""Runs, grants and the log."""

import pytest
from panel_support import NARROW, WIDE, OutsideRun, asking, open_panel

from enclave_tui.decision.grants import GrantStore, new_grant
from enclave_tui.decision.kinds import subject_from
from enclave_tui.protocol import log as log_module
from enclave_tui.protocol.log import Log

TO_GRANTS, TO_RUNS = ("shift+tab",), ("tab",)


def rows_with(panel, *texts):
    return [row for row in panel.rows() if all(text in row for text in texts)]


async def sees_row(panel, *texts):
    await panel.until(lambda: rows_with(panel, *texts))


def reread(panel):
    """These logs belong to no live run, so nothing announces their lines."""
    panel.app.session.reload()


@pytest.fixture
def two_runs(workspace):
    first = Log(str(workspace), "aaa111")
    first.write("started", "claude", "isolated, bubblewrap")
    data = {"argv": ["gh", "pr", "list"], "program": "/usr/bin/gh"}
    first.write("allowed", "gh pr list", "answered once", "unboxexec", "user", data)
    first.write("exited", "claude", "status 3")
    second = Log(str(workspace), "bbb222")
    second.write("started", "codex", "isolated, bubblewrap")
    second.write("denied", "connect example.com", "no answer", "network", "time-out")
    return second


async def test_earlier_runs_come_from_disk_and_live_ones_follow(home):
    with OutsideRun("echo", "earlier") as earlier:
        await earlier.output()
    (home / "other").mkdir()
    async with open_panel(size=NARROW) as panel:
        await panel.press("4")
        await sees_row(panel, "exit 0   echo earlier")
        with OutsideRun("head", "-1", flags=["-p", "free"], cwd=home / "other") as run:
            await sees_row(panel, "live     ON HOST head -1")
            await sees_row(panel, "started", "head -1")
            run.send_line()
            await sees_row(panel, "exited    exit 0", "head -1")
        assert len(rows_with(panel, "started", "head -1")) == 1


async def test_a_revoked_grant_is_asked_for_again():
    script = "enclave unboxexec -- echo hi < /dev/null; read _; enclave unboxexec -- echo hi"
    async with open_panel() as panel:
        with OutsideRun("sh", "-c", script) as run:
            await panel.answer("s")
            await panel.press("4", *TO_GRANTS)
            await panel.sees("this run host       echo hi", "x revoke")
            await panel.sees("allowed   user     host       echo hi", "finished  exit 0   host")
            await panel.press("x")
            await panel.sees("Revoke?")
            await panel.confirm("y")
            await panel.sees("None. Answering")
            run.send_line()
            await panel.waiting(1)


async def test_lasting_grants_of_every_kind_are_revoked_on_disk(workspace, home):
    store = GrantStore(str(workspace))
    store.add(
        new_grant("always", subject_from("command", {"line": "ls | wc", "argv": None, "dir": "/"}))
    )
    store.add(new_grant("always", subject_from("network", {"host": "*.example.com", "port": None})))
    store.add(new_grant("always", subject_from("write", {"path": f"{home}/notes"})))
    async with open_panel() as panel:
        with asking("true") as run:
            await panel.answer("A")
            await run.output()
        await panel.press("4", *TO_GRANTS)
        shown = [
            "command    ls | wc",
            "network    *.example.com",
            "write      ~/notes",
            "host       true",
        ]
        for left, text in zip((3, 2, 1, 0), shown, strict=True):
            await panel.sees(f"▸always   {text}")
            await panel.press("x")
            await panel.sees("Revoke?")
            await panel.confirm("y")
            await panel.until(lambda left=left: len(store.all()) == left)


@pytest.mark.parametrize("size", [NARROW, WIDE])
async def test_choosing_a_run_and_opening_an_event(two_runs, size):
    async with open_panel(size=size) as panel:
        await panel.press("4")
        await panel.sees("5 events", "lost     codex", "denied    time-out network")
        await panel.click("exit 3   claude")
        await panel.sees("Log of run aaa111", "3 events")
        assert "example.com" not in panel.text()
        await panel.click("gh pr list")
        await panel.press("enter")
        await panel.sees("by         you", "program    /usr/bin/gh")
        await panel.press("escape", *TO_RUNS, "home")
        await panel.sees("5 events")


async def test_the_filter_holds_for_new_events_until_it_is_cleared(two_runs):
    async with open_panel(size=NARROW) as panel:
        await panel.press("4")
        await panel.sees("5 events")
        panel.send("f", *"by:user q/1s")
        await panel.sees("Nothing matches", "by:user q/1s")
        panel.send(*["backspace"] * 5, "enter")
        await panel.sees("1 of 5 events", "gh pr list")
        two_runs.write("allowed", "ls", "", "command", "rule")
        two_runs.write("denied", "curl", "", "command", "user")
        reread(panel)
        await panel.sees("2 of 7 events", "curl")
        await panel.sees("f filter")
        await panel.press("escape")
        await panel.sees(" 7 events", "example.com")
        assert "by:user" not in panel.text()


async def test_what_is_being_read_stays_put_while_events_arrive(workspace):
    log = Log(str(workspace), "r1")
    for number in range(100):
        log.write("denied", f"old {number}.")
    async with open_panel(size=NARROW) as panel:
        await panel.press("4")
        await panel.sees("old 99.")
        await panel.press("down", "down")
        before = rows_with(panel, "old ")
        for number in range(500):
            log.write("denied", f"new {number}.")
        reread(panel)
        await panel.sees("600 events")
        assert [row[:40] for row in rows_with(panel, "old ")] == [row[:40] for row in before]
        await panel.press("home")
        log.write("denied", "newest")
        reread(panel)
        await sees_row(panel, "▸", "newest")


async def test_a_long_log_is_all_there_and_stays_text(workspace):
    log = Log(str(workspace), "r1")
    for number in range(10_000):
        log.write("denied", f"try {number}.")
    log.write("denied", "[red]x[/] \x1b[2J\nforged", "far " * 100 + "END", data={"\x1b": [{}]})
    async with open_panel(size=NARROW) as panel:
        await panel.press("4")
        await panel.sees("[red]x[/] \\e[2J\\nforged", "10,001 events")
        await panel.press("enter")
        await panel.sees("END")
        await panel.press("escape", "end")
        await panel.sees("try 0.")
        panel.send("f", *"try 777.")
        await panel.sees("10 of 10,001 events", "try 777.")


async def test_what_is_dropped_or_not_loaded_is_said(two_runs, monkeypatch):
    monkeypatch.setattr(log_module, "PART_BYTES", 2000)
    async with open_panel(size=NARROW) as panel:
        await panel.press("4")
        await panel.sees("5 events")
        for number in range(200):
            two_runs.write("refused", f"write /{number}")
        reread(panel)
        await panel.sees("oldest routine events dropped", "write /199")
        monkeypatch.setattr("enclave_tui.panel.activity.log.MAX_BYTES_TOGETHER", 100)
        reread(panel)
        await panel.sees("only the newest 1 of 2 runs")
