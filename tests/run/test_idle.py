"""Nothing wakes while nothing happens, and whatever does happen then is still noticed."""

import asyncio
import mmap
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest
from idle_support import fall_asleep, family
from pane_support import children_of, detached, headless_of, listed, pane_server_of
from support import ENCLAVE, PATIENCE, Terminal, enclave, live_shell, repository, wait_for, write

from enclave_tui.base import locations
from enclave_tui.protocol import control_client, panes

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="counts wake-ups in /proc")


@linux_only
def test_a_resting_pane_sleeps_and_comes_back_when_the_control_folder_is_removed(workspace):
    repository(workspace)
    # The title makes this run load its servers, and the other never does.
    pane = detached(r"printf '\033]0;✳ idle\a'; exec cat")
    with live_shell() as shell:
        wait_for(lambda: headless_of(pane))
        fall_asleep(family(pane_server_of(pane)) + family(shell.process.pid))
        shutil.rmtree(locations.control_folder())
        wait_for(lambda: len(listed()) == 2 and pane in panes.live_panes())


@linux_only
def test_a_run_ends_although_its_init_was_stopped_while_it_slept():
    with live_shell() as shell:
        pids = family(shell.process.pid)
        fall_asleep(pids)
        statuses = {pid: Path(f"/proc/{pid}/status").read_text() for pid in pids}
        (init,) = (pid for pid, status in statuses.items() if f"NSpid:\t{pid}\t1\n" in status)
        os.kill(init, signal.SIGSTOP)
        shell.finish()
        assert shell.process.returncode == 0


@linux_only
def test_a_resting_panel_sleeps():
    with Terminal(f"{ENCLAVE}-tui", "--", "sh", "-c", "echo RE''ADY; cat") as terminal:
        terminal.expect("READY")
        terminal.keep_reading()
        fall_asleep([terminal.pid], 1.1)


async def test_a_follower_sleeps_until_a_run_appears(monkeypatch):
    loop, events, timers = asyncio.get_running_loop(), asyncio.Queue(), []
    call_later = loop.call_later
    monkeypatch.setattr(loop, "call_later", lambda *how: timers.append(how) or call_later(*how))
    watching = asyncio.create_task(control_client.watch_runs(events.put_nowait))
    await asyncio.to_thread(time.sleep, 0.2)
    assert timers == []
    run = detached("cat")
    async with asyncio.timeout(PATIENCE):
        assert (await events.get()).run.id == run
    watching.cancel()


@linux_only
@pytest.mark.parametrize(
    ("before", "plant", "path"),
    [
        ("mkdir -p build/a/b", "echo planted > build/a/b/.crushrc", "build/a/b/.crushrc"),
        ("true", "echo planted > .git/objects/twin", "a/.crushrc"),
    ],
)
def test_a_sleeping_quarantine_finds_what_is_planted(workspace, before, plant, path):
    repository(workspace)
    os.link(write(workspace / "a/.crushrc", "the old"), workspace / ".git/objects/twin")
    time.sleep(0.05)
    with live_shell({"checkpoints.enabled": False}) as shell:
        shell(before)
        fall_asleep(children_of(shell.process.pid), 0.7)
        assert shell(plant).returncode == 0
        wait_for(lambda: path in enclave("quarantine").stdout)


@linux_only
def test_a_sleeping_quarantine_hears_of_a_writable_folder_that_is_made_again(home):
    (notes := home / "deep/notes").mkdir(parents=True)
    with live_shell({"filesystem.allow_write": [notes]}) as shell:
        notes.rmdir()
        fall_asleep(children_of(shell.process.pid), 0.7)
        planted = write(notes / "a/.crushrc", "planted")
        wait_for(lambda: not planted.exists())


@linux_only
def test_the_quarantine_wakes_and_stays_awake_while_a_file_is_mapped_for_writing(workspace):
    path = write(workspace / "a/.crushrc", "the old")
    time.sleep(0.05)
    with live_shell() as shell:
        fall_asleep(children_of(shell.process.pid), 0.7)
        with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
            time.sleep(2)
            mapping[:] = b"planted"
            wait_for(lambda: "a/.crushrc" in enclave("quarantine").stdout)
