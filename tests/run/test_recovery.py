"""Runs and panels carry on when their folders or helpers are disturbed."""

import os
import shutil
import signal

import pytest
from pane_support import Onlooker, children_of, detached, listed
from support import follower, live_shell, wait_for

from enclave_tui.base import locations
from enclave_tui.protocol import panes


def test_all_come_back_when_the_control_folder_is_removed():
    pane = detached("echo ready; cat")
    with follower() as next_request, live_shell() as shell:
        shutil.rmtree(locations.control_folder())
        wait_for(lambda: len(listed()) == 2 and pane in panes.live_panes())
        shell.send("enclave unboxexec -- expr 1 + 1")
        assert next_request()["summary"] == "expr 1 + 1"
        with Onlooker(pane) as onlooker:
            onlooker.sees("ready")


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
