"""The Blocked feed, written by real sandboxes."""

import os
import sys

import pytest
from panel_support import CROSS, NARROW, SHELL, WIDE, OutsideRun, asking, key_event, open_panel
from support import linux_only, write

from enclave_tui.blocked.refusal import Refusal
from enclave_tui.decision.grants import GrantStore
from enclave_tui.panel.shared.feed import MAX_ROWS_A_RUN, MAX_RUNS, Feed
from enclave_tui.protocol import control_client
from enclave_tui.protocol.directory import RunInfo
from enclave_tui.protocol.log import Entry

pytestmark = linux_only


@pytest.fixture
def notes(home):
    (home / "notes").mkdir()
    return home / "notes"


def on_each_file(*scripts):
    """A command that runs its next script each time that the test makes a file: 1, 2 and so on."""
    steps = (f"until [ -e {n} ]; do sleep 0.02; done; {s}" for n, s in enumerate(scripts, 1))
    return ["sh", "-c", "; ".join([*steps, "read _"])]


def step(number):
    open(str(number), "w").close()


@pytest.mark.parametrize("size", [NARROW, WIDE])
@pytest.mark.usefixtures("readable_home")
async def test_a_refused_write_is_one_key_from_allowed(size, notes, workspace):
    async with open_panel(SHELL, size=size) as panel:
        await panel.sees("ready>")
        grid = panel.pane.size
        await panel.enter("for n in 1 2 3; do touch ~/notes/todo.md; done")
        await panel.sees("~/notes/todo.md ×3", "1 blocked", "ctrl+] blocked")
        assert panel.app.focused is panel.pane and panel.pane.size == grid
        await panel.allow("opens   ~/notes", "a")
        await panel.sees("allowed ~/notes/todo.md", "outside the workspace")
        assert "1 blocked" not in panel.text()
        await panel.press(CROSS)
        await panel.enter("touch ~/notes/todo.md; echo status=$?")
        await panel.sees("status=0")
    assert os.listdir(notes) == ["todo.md"] and not GrantStore(str(workspace)).all()


async def test_the_refusal_that_ends_a_command_can_be_allowed_for_the_next(notes):
    async with open_panel(["touch", f"{notes}/todo.md"], size=NARROW) as panel:
        await panel.sees("exited 1", "blocked write ~/notes/todo.md")
        await panel.allow("which has ended", "a")
        await panel.sees("That run has ended")
        await panel.press("home", "A")
        await panel.sees("allowed ~/notes/todo.md")
        await panel.press("r")
        await panel.sees("exited 0")
    assert os.listdir(notes) == ["todo.md"]


async def test_a_dangerous_row_takes_a_confirmation(home):
    startup = write(home / ".bashrc", "")
    async with open_panel(on_each_file(*["echo edited > ~/.bashrc; echo status=$?"] * 2)) as panel:
        step(1)
        await panel.allow("danger  ", "a")
        await panel.sees("This allows writing to ~/.bashrc, for this run.")
        await panel.press("escape")
        await panel.delay_passed()
        assert "allowed ~/.bashrc" not in panel.text()
        await panel.press("a")
        await panel.sees("allow it anyway")
        await panel.confirm("y")
        await panel.sees("allowed ~/.bashrc")
        step(2)
        await panel.sees("status=0")
    assert startup.read_text() == "edited\n"


async def test_a_secret_that_was_read_is_shown_only_after_a_warning(home):
    write(home / ".ssh/id_ed25519", "made up")
    async with open_panel(on_each_file("cat ~/.ssh/id_ed25519")) as panel:
        step(1)
        await panel.allow("~/.ssh/id_ed25519", "A")
        await panel.sees("Danger", "one of your secrets", "allow it anyway")
        await panel.press("escape")
        assert not GrantStore(str(home / "src/shop")).all()


async def test_a_folder_too_long_for_the_box_is_shown_whole_first(home):
    (deep := home / ("long" * 30) / ("name" * 30) / "end").mkdir(parents=True)
    async with open_panel(on_each_file(f"touch {deep}/x"), size=NARROW) as panel:
        step(1)
        await panel.allow("opens   ~/longlong", "a")
        await panel.sees("Allow?", "/end,")


async def test_a_confirmation_allows_only_once_its_end_was_in_sight(home):
    (deep := home.joinpath(*["long" * 50] * 12, "end")).mkdir(parents=True)
    async with open_panel(on_each_file(f"touch {deep}/x"), size=NARROW) as panel:
        step(1)
        await panel.allow("~/longlong", "a")
        await panel.sees("Allow?")
        await panel.dialog_ready()
        await panel.press("y")
        await panel.sees("see the end to allow it")
        await panel.confirm("y")
        await panel.sees("allowed ~/long")


async def test_a_window_too_short_for_the_folder_shows_it_first(notes):
    async with open_panel(on_each_file("touch ~/notes/x"), size=(80, 8)) as panel:
        step(1)
        await panel.allow("▸ sh write", "a")
        await panel.sees("Allow?")


async def test_no_toast_covers_a_row_that_a_key_would_allow(notes):
    script = on_each_file("touch ~/notes/x")
    async with open_panel(script, size=(120, 29)) as panel:
        step(1)
        await panel.sees("1 blocked")
        panel.warn("One thing has happened.")
        await panel.until(lambda: panel.app._notifications)
        await panel.press(CROSS)
        panel.warn("So has another.")
        await panel.handled()
        await panel.until(lambda: len(panel.app.runs.feed.warnings) == 2)
        assert panel.app.focused is panel.blocked and not panel.app._notifications


async def test_the_way_to_the_news_starts_where_the_focus_is(notes):
    async with open_panel(on_each_file("touch ~/notes/x"), size=NARROW) as panel:
        step(1)
        await panel.sees("· ctrl+] to see")
        with asking("true"):
            await panel.sees("· ctrl+] then b to see")
            await panel.press(CROSS)
            await panel.sees("· b to see")


@pytest.mark.usefixtures("readable_home")
async def test_a_relative_path_is_placed_by_the_command_line(notes):
    async with open_panel(["sh", "-c", "(cd ~/notes; touch y)"]) as panel:
        await panel.sees("sh: blocked write ~/notes/y")


async def test_rows_hold_still_while_the_user_is_in_the_feed(home, notes):
    (home / "other").mkdir()
    more = "touch ~/other/x; for n in 1 2 3 4 5 6; do touch ~/notes/$n; done; echo flooded"
    async with open_panel(on_each_file("touch ~/notes/first", more)) as panel:
        step(1)
        await panel.allow("opens   ~/notes", "home")
        place = next(y for y, row in enumerate(panel.rows()) if "▸ sh write" in row)
        step(2)
        await panel.sees("flooded", "write   ~/other/x", "write   ~/notes/…")
        assert "▸ sh write   ~/notes/first" in panel.rows()[place]
        await panel.press("a")
        await panel.sees("allowed ~/notes/")
        assert "allowed ~/other" not in panel.text()


async def test_early_keys_and_typed_words_allow_nothing(notes, workspace):
    async with open_panel(on_each_file("touch ~/notes/x")) as panel:
        step(1)
        await panel.sees("1 blocked")
        early = key_event("A")
        await panel.press(CROSS)
        await panel.delay_passed()
        panel.app.post_message(early)
        panel.send(*"cAt", "enter")
        await panel.sees("esc close")
        assert not GrantStore(str(workspace)).all() and "allowed" not in panel.text()


async def test_a_key_meant_for_a_new_card_does_not_allow_a_row(notes, workspace):
    async with open_panel(on_each_file("touch ~/notes/x")) as panel:
        step(1)
        await panel.allow("opens   ~/notes", "home")
        with asking("true"):
            await panel.sees("A request came")
            await panel.until(lambda: panel.queue.input_delay.has_passed)
            await panel.press("A", "home")
            assert panel.app.focused is panel.blocked and not GrantStore(str(workspace)).all()
            await panel.delay_passed()
            await panel.press("A")
            await panel.until(GrantStore(str(workspace)).all)


async def test_noise_stays_behind_its_key(notes):
    async with open_panel(on_each_file("touch ~/notes/.DS_Store")) as panel:
        step(1)
        await panel.until(lambda: list(panel.app.runs.feed.rows))
        assert "1 blocked" not in panel.text()
        await panel.press(CROSS, "b")
        await panel.sees("h noise 1", "Nothing has been blocked")
        await panel.press("h")
        await panel.sees("write   ~/notes/.DS_Store", "h hide noise")


async def test_a_name_from_the_sandbox_stays_text(notes):
    name = "[red]x[@click=app.quit]\u202e"
    code = "import sys; print(sys.argv[1]); input()"
    line = f"touch: cannot touch '{notes}/{name}': Read-only file system"
    async with open_panel([sys.executable, "-c", code, line], size=(200, 60)) as panel:
        await panel.sees("blocked write ~/notes/[red]x[@click=app.quit]\\u202e")
        await panel.press(CROSS)
        await panel.sees("write   ~/notes/[red]x[@click=app.quit]\\u202e")


async def test_a_refused_host_is_allowed_the_same_way(workspace):
    async with open_panel() as panel:
        # It is denied, so the name is never looked up.
        with OutsideRun("sh", "-c", "curl -s http://docs.shop.test/; read _"):
            await panel.answer("d")
            await panel.until(lambda: panel.blocked.item)
            assert "1 blocked" not in panel.text()
            await panel.press("b")
            await panel.sees("connect docs.shop.test", "not on the allow-list")
            await panel.sees("allows  docs.shop.test")
            await panel.delay_passed()
            await panel.press("a")
            await panel.sees("allowed docs.shop.test")
            (grant,) = await control_client.list_grants(str(workspace))
            assert (grant.scope, grant.to_json()["details"]["host"]) == ("run", "docs.shop.test")


async def test_a_sandbox_that_cannot_widen_saves_the_grant_and_offers_a_restart(home):
    (home / "src/shown").mkdir(parents=True)
    hidden = ('filesystem.home="hidden"', 'filesystem.deny_read=["~/src/*/*.pem"]')
    script = "touch ~/src/x; echo status=$?; read _"
    async with open_panel(["sh", "-c", script], assignments=hidden) as panel:
        await panel.sees("status=1")
        await panel.until(lambda: panel.app.runs.live)
        (run,) = panel.app.runs.live.values()
        row = Refusal("write", f"{home}/src/x", "hidden", proposal=f"{home}/src", id=99)
        panel.app.runs.apply(control_client.Updated(run, "blocked", [row._asdict()]))
        await panel.allow("opens   ~/src", "A")
        await panel.sees("Restart?", "only save it")
        assert GrantStore(run.workspace).all()
        await panel.confirm("y")
        await panel.sees("status=0")


async def test_a_key_opens_the_settings_suggestion(notes):
    async with open_panel(["touch", f"{notes}/todo.md"]) as panel:
        await panel.allow("opens   ~/notes", "g")
        await panel.sees("allow_write = [")


async def test_by_mouse_alone_in_a_small_window(notes):
    async with open_panel(on_each_file("touch ~/notes/x"), size=NARROW) as panel:
        step(1)
        await panel.click("1 blocked")
        await panel.sees("opens   ~/notes")
        await panel.delay_passed()
        await panel.click("a allow this run")
        await panel.sees("allowed ~/notes/x")
        await panel.click("esc back")
        await panel.until(lambda: panel.app.focused is panel.pane and "opens" not in panel.text())


async def test_a_flood_leaves_the_panel_answering(notes):
    code = (
        "for n in range(100_000):\n"
        f" print(f\"touch: cannot touch '{notes}/{{n}}/x': Read-only file system\")\n"
        "print('the end'); input()"
    )
    async with open_panel([sys.executable, "-c", code]) as panel:
        await panel.sees("blocked")
        with asking("echo", "hi") as run:
            await panel.answer("a")
            assert await run.output() == "hi\n"
        await panel.sees("the end")
        assert len(panel.blocked.source()) <= MAX_ROWS_A_RUN


def test_one_runs_flood_pushes_out_no_warning_and_nothing_of_anothers():
    def run(number):
        return RunInfo(f"r{number}", number, ["sh"], "/srv", "isolated", "bubblewrap", "none", 0)

    feed = Feed()
    feed.update(run(0), [Refusal("write", "/srv/quiet", "a rule")])
    feed.note(run(1), Entry(0, "r1", "notice", "a hook appeared"))
    feed.update(run(1), (Refusal("write", f"/x/{n}", "a rule", id=n) for n in range(100_000)))
    assert next(iter(feed.rows)).refusal.target == "/srv/quiet" and len(feed.warnings) == 1
    assert feed.unseen_counts == (MAX_ROWS_A_RUN + 1, 1)
    for number in range(2, 100):
        feed.update(run(number), [Refusal("write", "/x", "a rule")])
    assert len(list(feed.rows)) == MAX_RUNS and len(feed.warnings) == 1
