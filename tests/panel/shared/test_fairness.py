"""One run's flood buries nothing of another's."""

from contextlib import ExitStack

from panel_support import CROSS, NARROW, SHELL, OutsideRun, asking, open_panel
from support import linux_only, repository

from enclave_tui.blocked.refusal import Refusal
from enclave_tui.panel.shared.feed import MAX_WARNINGS, Feed
from enclave_tui.panel.shared.runs import MAX_HOSTS, Traffic
from enclave_tui.protocol import control_client
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.protocol.log import Entry


def run_in(workspace, number):
    facts = ("isolated", "bubblewrap", "none", 0)
    return RunInfo(f"r{number}", number, ["sh"], str(workspace), *facts)


def rows_for(run, numbers):
    rows = (Refusal("write", f"/{run.id}/{n}", "a rule", proposal=f"/{n}", id=n) for n in numbers)
    return control_client.Updated(run, "blocked", [row._asdict() for row in rows])


@linux_only
async def test_runs_take_turns_in_the_queue(home):
    flood = "for n in 1 2 3 4 5 6 7 8; do enclave unboxexec -- echo flood $n & done; wait"
    async with open_panel(size=NARROW) as panel:
        with ExitStack() as runs:
            runs.enter_context(OutsideRun("sh", "-c", flood))
            await panel.waiting(8)
            first = panel.queue.asked
            quiet = runs.enter_context(asking("echo", "quiet", cwd=repository(home / "src/blog")))
            await panel.sees("1 of 9", "· echo quiet", "blog ")
            assert panel.queue.asked is first
            await panel.answer("d")
            await panel.sees("run     echo quiet")
            await panel.answer("a")
            assert await quiet.output() == "quiet\n"


@linux_only
async def test_going_to_a_pane_selects_its_request():
    async with open_panel(SHELL) as panel:
        await panel.sees("ready>")
        with asking("echo", "elsewhere"):
            await panel.waiting(1)
            await panel.enter("enclave unboxexec -- echo here")
            await panel.waiting(2)
            await panel.press(CROSS, "+")
            await panel.sees("What should run?", "run     echo elsewhere")
            await panel.click("env · shop")
            await panel.sees("run     echo here")


async def test_a_quiet_runs_refusal_stays_in_sight(workspace):
    quiet, loud = run_in(workspace, 1), run_in("/srv/blog", 2)
    async with open_panel(size=NARROW) as panel:
        panel.app.runs.apply(rows_for(loud, [1]))
        await panel.sees("blocked write /r2/1 from blog · b to see")
        panel.app.runs.apply(rows_for(quiet, [1]))
        panel.app.runs.apply(rows_for(loud, range(2, 2000)))
        await panel.sees("blocked write /r1/1")
        await panel.press("b")
        await panel.sees("▸ sh      write   /r1/1", "sh·blog write   /r2/1999")


async def test_a_flood_cannot_fill_a_list_that_is_held(workspace):
    quiet, loud = run_in(workspace, 1), run_in("/srv/blog", 2)
    async with open_panel(size=NARROW) as panel:
        panel.app.runs.apply(rows_for(loud, [0]))
        await panel.press("b")
        for start in range(1, 6000, 500):
            panel.app.runs.apply(rows_for(loud, range(start, start + 500)))
            panel.blocked.sync()
        panel.app.runs.apply(rows_for(quiet, [1]))
        await panel.sees("▸ sh·blog write   /r2/0", "1 of 508")
        await panel.press("end")
        await panel.sees("▸ sh      write   /r1/1")


def test_warnings_and_hosts_are_dropped_from_the_run_that_has_most():
    quiet, loud, feed, traffic = run_in("/srv", 1), run_in("/srv", 2), Feed(), Traffic()
    tally = {"port": 443, "connections": 1, "sent": 0, "received": 0, "refused": 0}
    for run, count in ((quiet, 1), (loud, 2 * MAX_HOSTS)):
        traffic.update_hosts(run, ({"host": f"{n}.test", **tally} for n in range(count)))
        for number in range(count):
            feed.note(run, Entry(0, run.id, "notice", f"hook {number} appeared"))
    for rows, limit in ((traffic.hosts, MAX_HOSTS), (feed.warnings, MAX_WARNINGS)):
        assert len(rows) == limit and next(iter(rows.values())).run == quiet
