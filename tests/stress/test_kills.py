"""The panel, a run or a client, killed at each step of a request."""

import os
import signal
from pathlib import Path

import pytest
from pane_support import listed
from support import (
    ENCLAVE,
    Terminal,
    background,
    enclave,
    follower,
    linux_only,
    processes_with,
    wait_for,
)

from enclave_tui.base import locations

pytestmark = linux_only
STEPS = ("sending", "waiting", "running")


@pytest.fixture
def script(workspace):
    """For each step, a script whose request gets no further. Each process names the workspace."""
    host = f"sh -c 'touch started; sleep 300; touch finished' {workspace}"
    half = """import os, socket, time
c = socket.socket(socket.AF_UNIX); c.connect(os.environ["ENCLAVE_UNBOXEXEC_SOCK"])
c.send(b"{\\"command\\": \\"touch\\", \\"args\\": [\\"started\\"]"); open("sent", "w")
time.sleep(300)"""

    def at(step):
        client = (
            f"python -c '{half}' {workspace}" if step == "sending" else f"enclave unboxexec {host}"
        )
        # Killed from inside, since a sandbox numbers its processes its own way.
        return f"{client} & while [ ! -e kill ]; do sleep 0.02; done; kill -9 $!; sleep 300"

    return at


def reach(step, workspace, asked):
    if step == "sending":
        wait_for((workspace / "sent").exists)
        return
    request = asked()
    if step == "running":
        assert enclave("approve", request["id"]).returncode == 0
        wait_for((workspace / "started").exists)


def host_commands(workspace):
    return [
        line
        for line in processes_with(str(workspace))
        if line.split()[1:3] == ["sh", "-c"] and line.split()[3] == "touch"
    ]


def assert_nothing_is_left(step, workspace):
    wait_for(lambda: not processes_with(str(workspace)), "every process to end")
    assert (workspace / "started").exists() == (step == "running")
    assert not (workspace / "finished").exists()
    assert enclave("requests").stdout == "" and enclave("grants").stdout == ""
    # The next run clears away what a killed one couldn't, and finds nobody to ask.
    assert "no panel" in enclave("run", "enclave", "unboxexec", "true").stderr
    assert list(Path(locations.control_folder()).iterdir()) == []


@pytest.mark.parametrize("step", STEPS)
def test_a_killed_run(step, script, workspace):
    with follower() as asked, background("run", "sh", "-c", script(step)):
        reach(step, workspace, asked)
    assert_nothing_is_left(step, workspace)


@pytest.mark.parametrize("step", STEPS)
def test_a_killed_client(step, script, workspace):
    with follower() as asked, background("run", "sh", "-c", script(step)) as run:
        reach(step, workspace, asked)
        assert bool(host_commands(workspace)) == (step == "running")
        (workspace / "kill").touch()
        wait_for(lambda: enclave("requests").stdout == "" and not host_commands(workspace))
        assert run.poll() is None
    assert_nothing_is_left(step, workspace)


@pytest.mark.parametrize("step", STEPS)
def test_a_killed_panels_pane_runs_on_until_it_is_stopped(step, script, workspace):
    with follower() as asked:
        panel = Terminal(f"{ENCLAVE}-tui", "--", "sh", "-c", script(step))
        try:
            panel.keep_reading()
            reach(step, workspace, asked)
        finally:
            os.kill(panel.pid, signal.SIGKILL)
            os.waitpid(panel.pid, 0)
        [(run_id, run)] = listed().items()
        assert run["state"] == ("waiting" if step == "waiting" else "running")
        assert enclave("stop", run_id).returncode == 0
    assert_nothing_is_left(step, workspace)
