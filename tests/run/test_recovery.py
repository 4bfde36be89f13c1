"""Runs and panels carry on when their folders or helpers are disturbed."""

import asyncio
import os
import shutil
import signal

import pytest
from pane_support import Onlooker, children_of, detached, listed
from support import background, flags, follower, linux_only, live_shell, wait_for

from enclave_tui.base import checked, locations
from enclave_tui.base.sockets import listen_at
from enclave_tui.protocol import control_client, directory, folder, panes


def test_all_come_back_when_the_control_folder_is_removed():
    pane = detached("echo ready; cat")
    with follower() as next_request, live_shell() as shell:
        shutil.rmtree(locations.control_folder())
        wait_for(lambda: len(listed()) == 2 and pane in panes.live_panes())
        shell.send("enclave unboxexec -- expr 1 + 1")
        assert next_request()["summary"] == "expr 1 + 1"
        with Onlooker(pane) as onlooker:
            onlooker.sees("ready")


@linux_only
def test_a_run_comes_back_while_it_is_busy_admitting_commands():
    loop = "echo ready; while sleep 0.1; do :; done"
    settings = flags({"guard.denied_commands": ["shutdown"]})
    with background("run", *settings, "--", "bash", "-c", loop) as process:
        assert process.stdout.readline() == "ready\n"
        (socket,) = directory.run_sockets()
        assert checked.load(directory.description_of(socket))["review"] == "execve"
        shutil.rmtree(locations.control_folder())
        wait_for(listed, "its socket")


async def test_a_follower_clears_away_a_killed_run_whose_folder_stayed_locked(monkeypatch):
    # Its quarantine takes the lock over for the last pass, and no event tells when that is done.
    looks = []
    monkeypatch.setattr(control_client, "_RESCAN_SECONDS", 0.01)
    monkeypatch.setattr(folder, "is_live", lambda run: looks.append(run) or len(looks) < 5)
    locations.make_private(locations.control_folder())
    listen_at(path := directory.run_socket("abcdef", 1)).close()
    watching = asyncio.create_task(control_client.watch_runs(print))
    await asyncio.to_thread(wait_for, lambda: not os.path.exists(path), "its socket to go")
    watching.cancel()


def test_stopped_helpers_do_not_keep_a_run_from_ending():
    with live_shell() as shell:
        helpers = children_of(shell.process.pid)
        assert helpers
        for helper in helpers:
            os.kill(helper, signal.SIGSTOP)
        shell.finish()
        assert shell.process.returncode == 0


@pytest.mark.skipif(os.getuid() != 0, reason="only root can make another user's folder")
def test_another_users_folder_is_passed_over(scratch):
    name = str(scratch / "enclave-0")
    assert locations.first_own_name(name) == name
    for taken in (name, f"{name}-1"):
        os.mkdir(taken)
        os.chown(taken, 4242, 4242)
    assert locations.make_private(locations.first_own_name(name)) == f"{name}-2"
    assert locations.first_own_name(name) == f"{name}-2"
