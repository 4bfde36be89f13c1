"""Panes outlive the panel, and the next one shows them."""

import asyncio
import gc
import os
import random
import signal
import sys
import weakref
from pathlib import Path

from pane_support import Onlooker, detached, is_running, listed, pane_server_of
from panel_support import CROSS, PANEL, SHELL, open_panel
from support import Terminal, enclave, wait_for, write

from enclave_tui.protocol import pane_records, panes
from enclave_tui.terminal.connection import Connection


async def test_quitting_can_leave_a_pane_for_the_next_panel():
    async with open_panel(SHELL, leave_running=True) as panel:
        await panel.sees("ready>")
        await panel.enter("seq 500; kept=$((6 * 7))")
        await panel.sees("499")
        await panel.press(CROSS, "q")
        await panel.sees("leave running")
        panel.send("l")
        await panel.until(lambda: panel.app.return_code == 0)
    async with open_panel(size=(100, 30)) as panel:
        await panel.sees("499", "ready>")
        await panel.enter("echo kept=$kept; stty size")
        await panel.sees("kept=42", f"{panel.pane.size.height} {panel.pane.size.width}")
        await panel.press(*["shift+pageup"] * 25)
        await panel.sees("seq 500")
        await panel.press(CROSS, "q")
        await panel.confirm("y")
    wait_for(lambda: not listed())


async def test_a_long_scrollback_follows_its_screen_and_keys_wait_for_it(monkeypatch):
    # The answer to a query shows that all before it is on the screen, and not still on its way.
    query = r"""bash -c 'read -rs -d R -p "$(printf "\033[6n")"'"""
    detached(f"seq 30000; {query}; touch printed; read word; echo got $word; cat")
    wait_for(Path("printed").exists)
    paused, resume = [], Connection.resume
    monkeypatch.setattr(Connection, "resume", lambda connection: paused.append(connection))
    async with open_panel() as panel:
        await panel.sees("29999")
        assert panel.pane._emulator.scroll_position[1] < 1000
        await panel.enter("early")
        resume(paused[0])
        await panel.sees("29999", "got early")
        assert panel.pane._emulator.scroll_position[1] > 10_000


async def test_a_panel_elsewhere_leaves_a_pane_until_asked_and_shows_what_was_missed(home):
    pane = detached("enclave unboxexec -- expr 1 + 1; cat", "--set=guard.ask_timeout=1")
    wait_for(lambda: listed()[pane]["missed"])
    (other := home / "other").mkdir()
    with Onlooker(pane) as first:
        first.sees("no answer")
        async with open_panel(workspace=other) as panel:
            await panel.sees("What should run?", "A request expired")
            await panel.until(lambda: panel.app.run_tab.panes[0].is_elsewhere)
            await panel.press("[")
            await panel.sees("open in another panel")
            await panel.press("escape")
            await panel.until(lambda: "show it here" in panel.rows()[-1])
            await panel.press("r")
            await panel.sees("no answer in 1 seconds")
            while first.ending is None:
                first.step()
            assert first.ending == ("ended", "elsewhere")


# The messages that a panel gets as it reattaches, and those that it then sends.
STEPS = ["screen", "replay", "live", "more", "resize"]
DYING_PANEL = """
import os, sys
from enclave_tui.cli import panel_main
from enclave_tui.terminal.connection import Connection
from enclave_tui.terminal.viewer import Viewer

step, handle, send = sys.argv.pop(), Viewer.handle, Connection.send
die = lambda kind: kind == step and os.kill(os.getpid(), 9)
Viewer.handle = lambda self, message: die(message[0]) or handle(self, message)
Connection.send = lambda self, *message: send(self, *message) or die(message[0])
panel_main()
"""


def test_a_panel_that_is_killed_at_any_step_of_reattaching_loses_nothing():
    chance = random.Random(19)
    with Terminal(*PANEL, "--", *SHELL) as terminal:
        terminal.resize(24, 80)
        terminal.expect("ready>")
        terminal.type("kept=$((6 * 7)); echo first-$kept\r")
        terminal.expect("first-42")
    [pane] = panes.live_panes()
    for step in chance.sample(STEPS, len(STEPS)):
        with Onlooker(pane) as onlooker:
            onlooker.send("resize", (70, 20))
            onlooker.send("input", f"echo {step}-$kept\r".encode())
            onlooker.sees(f"{step}-42")
        with Terminal(sys.executable, "-c", DYING_PANEL, step) as terminal:
            terminal.keep_reading()
            assert terminal.status() == -signal.SIGKILL
    with Onlooker(pane) as onlooker:
        onlooker.send("input", b"echo last-$kept\r")
        onlooker.sees("last-42")
        assert all(f"{step}-42" in onlooker.text() for step in ("first", *STEPS))


async def test_after_a_reboot_the_launcher_resumes_each_conversation(home, monkeypatch):
    write("bin/claude", '#!/bin/sh\necho "$@" >>calls; echo agent is up; exec cat\n', 0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{os.environ['PATH']}")
    agent = enclave("run", "--detach", "claude", "--model", "opus", "first-prompt").stdout.strip()
    wait_for(lambda: Path("calls").exists() and pane_records.all_records()[0].conversation)
    conversation = Path("calls").read_text().partition("--session-id ")[2].split()[0]
    servers = [pane_server_of(agent), pane_server_of(detached("echo job is up; cat"))]
    assert pane_records.interrupted() == []
    # A shutdown, and a power cut.
    os.kill(servers[0], signal.SIGTERM)
    os.kill(servers[1], signal.SIGKILL)
    wait_for(lambda: not any(map(is_running, servers)) and not listed())
    async with open_panel() as panel:
        await panel.sees("resume in ~/src/shop", "Start all 2")
        await panel.press("up", "enter")
        await panel.sees("agent is up")
        await panel.until(lambda: "job is up" in panel.app.run_tab.panes[-1].terminal.screen_text())
        resumed = Path("calls").read_text().splitlines()[1]
        assert f"--resume {conversation}" in resumed and "--model opus" in resumed
        assert "first-prompt" not in resumed and pane_records.interrupted() == []


async def test_interrupted_panes_can_be_forgotten():
    server = pane_server_of(detached("cat"))
    os.kill(server, signal.SIGKILL)
    wait_for(pane_records.interrupted)
    async with open_panel() as panel:
        await panel.sees("Forget them")
        await panel.press("up", "down", "enter")
        await panel.until(lambda: "Forget them" not in panel.text())
        assert not pane_records.all_records() and not panes.live_panes()


async def test_an_open_panel_shows_a_newly_detached_run_without_turning_to_it():
    async with open_panel() as panel:
        await panel.sees("What should run?")
        await asyncio.to_thread(detached, "echo job is up; cat")
        await panel.sees("sh · shop", "What should run?")
        await panel.press("]")
        await panel.sees("job is up")


async def test_running_again_frees_the_last_screen_at_once():
    async with open_panel(["seq", "1000"]) as panel:
        await panel.sees("exited 0")
        first = weakref.ref(panel.pane._emulator._terminal)
        gc.disable()
        try:
            await panel.press("r")
            await panel.until(lambda: first() is None)
        finally:
            gc.enable()


async def test_the_next_panel_tells_of_a_pane_that_ended_while_detached():
    detached("exit 3")
    wait_for(pane_records.ended)
    async with open_panel() as panel:
        await panel.sees("sh ended with status 3 while detached")
    assert not pane_records.all_records()
