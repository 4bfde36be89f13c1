"""Answering the requests of real runs."""

import os
import sys

from panel_support import CROSS, NARROW, WIDE, OutsideRun, asking, key_event, open_panel

from enclave_tui.decision.grants import GrantStore
from enclave_tui.decision.request import Answer
from enclave_tui.panel.shared import notices
from enclave_tui.panel.shared.input_delay import REPEAT_SECONDS
from enclave_tui.protocol import control_client


def asks_on_each_line(*scripts):
    """A run that starts its next request, in the background, each time it is sent a line."""
    steps = (f"read _; enclave unboxexec -- {script} < /dev/null &" for script in scripts)
    return OutsideRun("sh", "-c", " ".join(steps) + " wait")


async def ask_in_order(panel, run, count):
    await panel.until(lambda: panel.app.runs.live)
    for number in range(len(panel.app.runs.waiting) + 1, count + 1):
        run.send_line()
        await panel.waiting(number)


async def test_the_card_shows_who_asks_for_what(home):
    (other := home / "blog").mkdir()
    (other / "posts").mkdir()
    options = ["-e", "MODE=two words", "-t", "90", "-C", "posts"]
    async with open_panel(size=NARROW) as panel:
        with asking("echo", "[b]x[/]", "a\nb", options=options, cwd=other):
            await panel.sees(
                "RUN ON HOST",
                "run     echo '[b]x[/]' $'a\\nb'",
                "in      ~/blog/posts",
                "env     'MODE=two words'",
                "timeout 90 s",
                "from    ~/blog",
                "D deny with a message",
                "ctrl+] to answer",
            )
        await panel.until(lambda: "RUN ON HOST" not in panel.text())


async def test_this_run_and_always_are_remembered(workspace):
    twice = "enclave unboxexec -- echo hi; enclave unboxexec -- echo hi"
    async with open_panel() as panel:
        for key, kept in (("s", 0), ("A", 1)):
            with OutsideRun("sh", "-c", twice) as run:
                await panel.answer(key)
                assert await run.output() == "hi\nhi\n"
                assert len(GrantStore(str(workspace)).all()) == kept


async def test_a_grant_widens_to_the_prefix_on_the_card():
    script = "; ".join(f"enclave unboxexec -- echo {rest}" for rest in ("a 1", "a 2", "b 3"))
    async with open_panel() as panel:
        with OutsideRun("sh", "-c", script) as run:
            await panel.waiting(1)
            await panel.press(CROSS, "w", "w")
            await panel.sees("s, A    echo a  ", "with any more arguments")
            await panel.answer("s")
            await panel.sees("run     echo b 3")
            assert "any more arguments" not in panel.text()
            await panel.answer("d")
            assert (await run.output()).startswith("a 1\na 2\n")


async def test_a_write_request_lasts_for_the_run(home):
    (notes := home / "notes").mkdir()
    script = f"! touch {notes}/early && enclave allow --write {notes} && touch {notes}/late"
    async with open_panel() as panel:
        with OutsideRun("sh", "-c", script) as run:
            await panel.sees("ALLOW WRITING", "write   ~/notes", "a this run")
            await panel.answer("a")
            await run.output()
    assert os.listdir(notes) == ["late"]


async def test_the_first_of_two_panels_wins():
    async with open_panel() as first:
        events = []
        second = first.app.run_worker(control_client.watch_runs(events.append))
        with asking("echo", "hi") as run:
            await first.answer("D")
            await first.until(lambda: any(isinstance(e, control_client.Asked) for e in events))
            await control_client.answer(next(iter(first.app.runs.waiting)), Answer("once"))
            assert await run.output() == "hi\n"
            # The dialog outlives the request, so that the message doesn't turn into keys.
            await first.waiting(0)
            await first.enter("quite sad")
            await first.sees("Not answered")
        second.cancel()


async def test_a_new_request_leaves_the_selection_alone():
    async with open_panel() as panel:
        with asks_on_each_line("echo one", "echo two", "echo three") as run:
            await ask_in_order(panel, run, 2)
            await panel.press(CROSS, "down")
            await panel.delay_passed()
            await ask_in_order(panel, run, 3)
            await panel.sees("run     echo two", "2 of 3")
            await panel.press("d")
            await panel.sees("run     echo three", "2 of 2")
            await panel.until(lambda: panel.blocked.item)
            assert panel.blocked.item.refusal[:2] == ("denied", "echo two")


async def test_a_key_typed_before_the_card_was_visible_is_ignored():
    async with open_panel() as panel:
        with asks_on_each_line("echo one", "echo two") as run:
            await ask_in_order(panel, run, 2)
            await panel.press(CROSS)
            await panel.delay_passed()
            meant_for_the_first = key_event("a")
            await control_client.answer(panel.queue.asked.request.id, Answer("deny"))
            await panel.sees("run     echo two")
            await panel.delay_passed()
            panel.app.post_message(meant_for_the_first)
            await panel.press("d")
            assert (await run.output()).count("denied by the user") == 2


async def test_a_held_key_answers_one_request():
    async with open_panel() as panel:
        with asks_on_each_line("echo one", "echo two") as run:
            await ask_in_order(panel, run, 2)
            await panel.answer("a")
            pressed_at = panel.app.run_tab.last_input.time
            await panel.waiting(1)
            await panel.delay_passed()
            # Keyboards pause before they repeat. These go on for long after the card woke.
            for number in range(400):
                repeat = key_event("a")
                repeat.time = pressed_at + 0.5 + number * REPEAT_SECONDS / 3
                panel.app.post_message(repeat)
            await panel.press("d")
            output = await run.output()
            assert "one\n" in output and "denied by the user" in output


async def test_a_word_typed_at_the_queue_answers_nothing():
    async with open_panel() as panel:
        with asking("echo", "hi") as run:
            await panel.waiting(1)
            await panel.press(CROSS)
            await panel.delay_passed()
            panel.send(*"git status", "home")
            await panel.press("d")
            assert "denied by the user" in await run.output()


async def test_a_card_must_be_seen_again_after_another_tab_hid_it():
    async with open_panel() as panel:
        with asking("echo", "hi") as run:
            await panel.waiting(1)
            await panel.press(CROSS)
            await panel.delay_passed()
            await panel.press("4")
            await panel.sees("Grants")
            panel.send("1", "a")
            await panel.sees("RUN ON HOST")
            await panel.answer("d")
            assert "denied by the user" in await run.output()


async def test_a_cut_request_is_allowed_only_from_the_end_of_its_full_view():
    argv = "['sh', '-c', 'echo $#', *['x'] * 99_996, 'LAST']"
    script = f"import os; os.execvp('enclave', ['enclave', 'unboxexec', '--', *{argv}])"
    async with open_panel(size=NARROW) as panel:
        with OutsideRun(sys.executable, "-c", script) as run:
            await panel.sees("more characters not shown", "program /", "~/src/shop", "a once")
            await panel.answer("a")
            await panel.sees("      2 'echo $#'", "See the end to allow it")
            await panel.answer("s")
            await panel.until(lambda: panel.app.screen.rows.complete)
            assert panel.app.runs.waiting
            await panel.press("end")
            await panel.sees("99999 LAST")
            await panel.answer("a")
            assert await run.output() == "99996\n"


async def test_the_full_view_does_not_answer_the_next_request():
    async with open_panel() as panel:
        with asks_on_each_line("echo one", "echo two") as run:
            await ask_in_order(panel, run, 2)
            await panel.press(CROSS, "enter")
            await panel.delay_passed()
            await control_client.answer(panel.queue.asked.request.id, Answer("deny"))
            await panel.sees("no longer waiting")
            await panel.press("a", "escape")
            await panel.sees("run     echo two")
            await panel.answer("d")
            assert (await run.output()).count("denied by the user") == 2


async def test_a_notice_is_boxed_and_toasted_but_never_over_a_card(monkeypatch):
    monkeypatch.setattr(notices, "TOAST_SECONDS", 600)
    script = "read _; enclave unboxexec -- true; read _"
    async with open_panel(size=NARROW) as panel:
        with OutsideRun("sh", "-c", script) as run:
            await panel.until(lambda: panel.app.runs.live)
            panel.warn(".mcp.json appeared")
            await panel.until(lambda: panel.app.screen.query("Toast"))
            await panel.sees("! .mcp.json", "! 1 warning")
            run.send_line()
            await panel.until(
                lambda: "a once" in panel.text() and not panel.app.screen.query("Toast")
            )
            await panel.answer("d")
            await panel.until(lambda: panel.app.screen.query("Toast"))
            panel.app.clear_notifications()
            await panel.pilot.resize_terminal(*WIDE)
            await panel.press("b")
            await panel.sees("Blocked 2", "! .mcp.json", "denied  true")


async def test_end_reaches_the_last_argument_of_a_view_that_is_still_being_laid_out():
    async with open_panel(size=NARROW) as panel:
        with asking("echo", *["x"] * 30_000, "the-last"):
            await panel.waiting(1)
            await panel.press(CROSS)
            panel.send("enter")
            await panel.until(lambda: hasattr(panel.app.screen, "rows"))
            panel.send("end")
            await panel.sees("30001 the-last")


async def test_denying_with_a_message_closes_the_full_view():
    async with open_panel() as panel:
        with asking("echo", "hi") as run:
            await panel.waiting(1)
            await panel.press(CROSS, "enter")
            await panel.sees("esc back")
            await panel.answer("D")
            await panel.enter("not now")
            assert "not now" in await run.output()
            await panel.until(lambda: len(panel.app.screen_stack) == 1)
