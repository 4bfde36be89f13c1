"""`enclave run --detach`, `ps` and `stop`."""

import asyncio
import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest
from pane_support import detached, is_running, listed, pane_server_of
from support import ENCLAVE, Terminal, background, enclave, live_shell, logged, wait_for

from enclave_tui.protocol import control_client, directory, pane_records, panes


def test_a_detached_run_has_a_terminal_and_is_listed_and_stopped(workspace):
    script = "test -t 0 && touch has-terminal; sleep 100"
    run = detached(script)
    wait_for(Path("has-terminal").exists)
    fields = {"command": ["sh", "-c", script], "workspace": str(workspace), "state": "running"}
    assert listed() == {run: {"id": run, "first_id": run, "missed": 0, "status": None, **fields}}
    assert f"{run}  running  ~/src/shop  sh -c" in enclave("ps").stdout
    server = pane_server_of(run)
    assert enclave("stop", run).returncode == 0 and listed() == {}
    wait_for(lambda: not is_running(server))
    assert logged(event="exited")[0]["detail"] == "status -1" and not pane_records.all_records()
    assert f"No run {run} is live" in enclave("stop", run).stderr


def test_a_command_that_ignores_the_hangup_can_still_clean_up():
    run = detached("trap '' HUP; trap 'touch cleaned; exit 4' TERM; touch ready; sleep 100 & wait")
    wait_for(Path("ready").exists)
    assert enclave("stop", run).returncode == 0 and Path("cleaned").exists()
    assert logged(event="exited")[0]["detail"] == "status 4"


def test_a_run_that_cannot_start_says_so():
    result = enclave("run", "--detach", "--set=sandbox.nonsense=1", "true")
    assert (result.returncode, result.stdout) == (125, "") and "sandbox.nonsense" in result.stderr
    result = enclave("run", "--detach", "no-such-program")
    assert (result.returncode, result.stdout) == (127, "") and "not found" in result.stderr
    assert not pane_records.all_records()


@pytest.mark.parametrize("wait", ["", "until [ -e go ]; do sleep 0.1; done;"])
def test_a_pane_that_ends_while_detached_leaves_its_status(wait):
    run = detached(f"{wait} exit 3")
    Path("go").touch()
    wait_for(pane_records.ended)
    plain = enclave("ps")
    assert plain.stdout == "" and "ps --all" in plain.stderr
    assert f"{run}  ended, status 3  ~/src/shop" in enclave("ps", "--all").stdout
    assert json.loads(enclave("ps", "--all", "--json").stdout)["status"] == 3
    assert "with status 3" in enclave("stop", run).stderr and pane_records.interrupted() == []


def test_a_pane_between_two_runs_is_listed_and_stopped():
    run = detached("sleep 100")
    pid = panes.live_panes()[run]
    os.kill(pid, signal.SIGSTOP)
    directory.remove_run(directory.run_socket(run, pid))
    assert list(listed()) == [run]
    assert enclave("stop", run).returncode == 0 and not panes.live_panes()


# The signal comes once the old command has ended, while the run still cleans up.
LATE_SIGNAL = """
import os, signal, sys
from enclave_tui.cli import main
from enclave_tui.run.supervisor import Run
finish = Run._finish
def late(run):
    run.restarting = not run.handover
    os.kill(os.getpid(), signal.{name})
    finish(run)
Run._finish = late
sys.exit(main())
"""


@pytest.mark.parametrize(("name", "starts"), [("SIGTERM", 1), ("SIGHUP", 1), ("SIGWINCH", 2)])
def test_a_run_that_is_stopped_as_it_restarts_stays_stopped(name, starts):
    code = LATE_SIGNAL.format(name=name)
    terminal = Terminal(sys.executable, "-c", code, "run", "sh", "-c", "echo x >>starts")
    terminal.status()
    assert len(Path("starts").read_text().split()) == starts


def test_a_request_waits_with_no_panel_and_a_missed_one_leaves_a_mark():
    run = detached("enclave unboxexec -- expr 40 + 2 >answer; cat")
    wait_for(lambda: listed()[run]["state"] == "waiting")
    assert enclave("approve", f"{run}-1").returncode == 0
    wait_for(lambda: Path("answer").read_text() == "42\n")
    late = detached("enclave unboxexec -- expr 1 + 1; cat", "--set=guard.ask_timeout=1")
    wait_for(lambda: listed()[late]["missed"] == 1)
    assert "running, 1 missed" in enclave("ps").stdout


def test_a_suspended_run_delays_nothing_and_can_be_stopped():
    with live_shell() as shell:
        shell.process.send_signal(signal.SIGSTOP)

        began = time.monotonic()
        assert asyncio.run(control_client.waiting_requests()) == []
        assert time.monotonic() - began < control_client.REPLY_SECONDS / 2
        [run] = listed().values()
        assert (run["state"], run["command"]) == ("suspended", ["sh"])
        assert enclave("stop", run["id"]).returncode == 0
        assert shell.process.wait(30) == 128 + signal.SIGTERM


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_a_run_that_a_signal_ends_is_not_logged_as_a_success(number):
    script = "trap 'exit 0' HUP TERM; echo ready; while :; do sleep 0.1; done"
    with background("run", "sh", "-c", script) as run:
        run.stdout.readline()
        run.send_signal(number)
        assert run.wait(30) == 0
    assert logged(event="exited")[0]["detail"] == f"status {-number}"


def test_nor_is_one_whose_terminal_hangs_up():
    script = f"trap '' HUP; {ENCLAVE} run sh -c 'echo ready; cat; exit 0'; :"
    terminal = Terminal("sh", "-c", script)
    terminal.expect("ready")
    os.close(terminal.descriptor)
    terminal.status()
    assert logged(event="exited")[0]["detail"] == "status -1"
