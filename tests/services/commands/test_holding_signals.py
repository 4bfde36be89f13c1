"""A held command, when a signal reaches it, its run or the review."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
from holding_support import (
    PYTHON,
    approve,
    attended,
    summaries,
    unattended,
    waiting,
)
from support import (
    ENCLAVE,
    PATIENCE,
    Terminal,
    background,
    follower,
    linux_only,
    wait_for,
)

pytestmark = linux_only
both_places = pytest.mark.parametrize("preset", ["protected", "approval"])


def test_a_signal_to_the_run_loses_no_answer(monkeypatch):
    from enclave_tui.services.commands import exec_listener

    outcomes = [None, InterruptedError()]

    def ioctl(*_):
        if failure := outcomes.pop():
            raise failure

    monkeypatch.setattr(exec_listener, "fork_helper", lambda *_: (0, -1))
    listener = exec_listener.Listener(2**30)
    monkeypatch.setattr(exec_listener.fcntl, "ioctl", ioctl)
    listener.answer(exec_listener.Call(*[1] * 7))
    assert outcomes == []


def children_of(pid):
    return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def receiver_of(run):
    def receives(pid):
        with suppress(FileNotFoundError):
            return "seccomp" in os.readlink(f"/proc/{pid}/fd/0")

    return next(filter(receives, children_of(run.pid)))


@both_places
@pytest.mark.parametrize("victim", ["run", "receiver"])
def test_nothing_runs_once_review_is_killed(workspace, preset, victim):
    with attended("touch a; touch b; :", preset) as (next_request, run):
        next_request()
        os.kill(run.pid if victim == "run" else receiver_of(run), signal.SIGKILL)
        run.communicate(timeout=PATIENCE)
    assert os.listdir(workspace) == []


@pytest.mark.parametrize("victim", ["run", "receiver"])
def test_commands_wait_while_review_is_stopped(workspace, victim):
    text = "/bin/echo ready; read; echo starting; touch a; :"
    with attended(text, "approval", {"guard.allowed_commands": ["touch"]}) as (_, run):
        assert run.stdout.readline() == "ready\n"
        pid = run.pid if victim == "run" else receiver_of(run)
        os.kill(pid, signal.SIGSTOP)
        print(file=run.stdin, flush=True)
        assert run.stdout.readline() == "starting\n"
        time.sleep(0.2)
        held = os.listdir(workspace) == []
        os.kill(pid, signal.SIGCONT)
        assert (held, run.wait(), os.listdir(workspace)) == (True, 0, ["a"])


@both_places
def test_ctrl_c_withdraws_the_card_and_ctrl_z_puts_it_off(workspace, preset):
    command = (ENCLAVE, "run", "-p", preset, "--", "bash", "--norc")
    with follower() as next_request, Terminal(*command) as terminal:
        terminal.type("touch a\n")
        next_request()
        terminal.type("\x03")
        wait_for(lambda: not waiting(), "the card to go")
        terminal.type("touch b\n")
        next_request()
        terminal.type("\x1a")
        terminal.expect("Stopped")
        wait_for(lambda: not waiting(), "the card to go")
        terminal.type("fg; exit\n")
        approve(next_request())
        assert terminal.status() == 0
    assert os.listdir(workspace) == ["b"]
    assert summaries("withdrawn") == ["touch a", "touch b"]


def test_a_caller_that_handles_the_signal_is_let_go(workspace):
    program = "import os; os.execv('/usr/bin/touch', ['touch', 'a'])"
    command = ("run", "-p", "protected", "--", PYTHON, "-c", program)
    with follower() as next_request, background(*command) as run:
        next_request()
        run.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in run.communicate()[1]


def test_a_denial_does_not_wait_on_a_full_pipe():
    program = """if 1:
        import os
        _, full = os.pipe(); os.set_blocking(full, False); os.write(full, bytes(1 << 20))
        os.set_blocking(full, True); os.dup2(full, 2)
        try: os.execv('/usr/bin/touch', ['touch', 'a'])
        except PermissionError: print('refused')"""
    assert unattended(PYTHON, "-c", program).stdout == "refused\n"
