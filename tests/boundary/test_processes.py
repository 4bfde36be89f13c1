"""Arguments, exit statuses, signals, the terminal, failing closed, and leaving nothing behind."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest
from support import (
    ENCLAVE,
    Terminal,
    background,
    enclave,
    flags,
    linux_only,
    live_shell,
    processes_with,
    sandboxed,
    wait_for,
    write,
)

both_back_ends = pytest.mark.parametrize("preset", ["isolated", "free"])


@pytest.fixture
def nap():
    """A sleep that `ps` can tell from any other."""
    return f"sleep 900.{os.getpid()}{time.monotonic_ns() % 10**6}"


@both_back_ends
def test_arguments_and_streams_reach_the_command_unchanged(preset):
    words = ["a b", "a!b", "$HOME", "", "--", "-p", "é\n*", os.fsdecode(b"\xff")]
    result = enclave("run", "-p", preset, "printf", "%s\\0", *words, input=b"")
    assert result.stdout.split(b"\0")[:-1] == list(map(os.fsencode, words))
    assert enclave("run", "-p", preset, "git", "--version").stdout.startswith("git version")
    data = random.Random(1).randbytes(1 << 20)
    assert enclave("run", "-p", preset, "--", "cat", input=data).stdout == data


@both_back_ends
def test_exit_statuses(preset, workspace):
    write(workspace / "plain"), write(workspace / "bare", "exit 9", 0o755)
    cases = {
        ("sh", "-c", "exit 7"): 7,
        ("sh", "-c", "kill -9 $$"): 137,
        ("sh", "-c", "yes | head -0; kill -PIPE $$"): 141,
        ("./bare",): 9,
        ("./plain",): 126,
        ("/",): 126,
        ("no-such-program",): 127,
        ("--no-such-flag",): 125,
        (): 125,
    }
    assert {words: enclave("run", "-p", preset, *words).returncode for words in cases} == cases


@both_back_ends
def test_the_command_inherits_only_what_we_inherited(preset):
    script = f"enclave run -p {preset} -- sh -c 'echo kept >&7; ls /dev/fd/' 7>&1 <&-"
    result = subprocess.run(["sh", "-c", script], capture_output=True, text=True)
    assert set(result.stdout.split()) - {"3", "4"} == {"kept", "0", "1", "2", "7"}
    assert sys.platform != "linux" or "4" not in result.stdout


@both_back_ends
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_to_the_run_reaches_the_command(preset, number):
    with background("run", "-p", preset, "sh", "-c", "echo up; exec sleep 60") as run:
        run.stdout.readline()
        run.send_signal(number)
        assert run.wait() == 128 + number


def test_the_command_may_handle_a_signal_and_can_not_signal_the_host():
    script = "trap 'exit 5' TERM; echo up; while :; do sleep 0.05; done"
    with background("run", "sh", "-c", script) as run:
        run.stdout.readline()
        assert sandboxed(f"kill -0 {run.pid}").returncode == 1
        run.terminate()
        assert run.wait() == 5
    assert sandboxed("trap '' TERM; kill -TERM 0; exit 3").returncode == 3


@both_back_ends
@pytest.mark.parametrize("ending", ["SIGKILL", "exit"])
def test_a_run_leaves_no_process_behind(preset, ending, nap):
    with live_shell({"unboxexec_allowed_commands": ["sh"]}, "-p", preset) as shell:
        escapee = f"setsid {nap} &" if sys.platform == "linux" else f"{nap} &"
        shell(f"({escapee}) >/dev/null 2>&1")
        shell(f"enclave unboxexec -- sh -c '({escapee}); {nap}' >/dev/null 2>&1 &")
        wait_for(lambda: sum(p.split()[1] == "sleep" for p in processes_with(nap)) == 3)
        shell.process.kill() if ending == "SIGKILL" else shell.finish()
    wait_for(lambda: not processes_with(nap), "the processes to end")


@both_back_ends
def test_a_kill_during_start_up_leaves_nothing(preset, nap, workspace):
    started = time.monotonic()
    enclave("run", "-p", preset, "true")
    duration = time.monotonic() - started
    for step in range(30):
        with background("run", "-p", preset, *nap.split()):
            time.sleep(duration * (0.4 + step / 45))
    wait_for(lambda: not processes_with(nap) + processes_with(f"{workspace} "), "them to end")


@linux_only
def test_the_run_ends_if_its_monitor_dies():
    with live_shell() as shell:
        pid = shell.process.pid
        listing = subprocess.run(
            ["ps", "-o", "pid=,comm=", "--ppid", str(pid)], capture_output=True
        )
        helpers = (row.split()[0] for row in listing.stdout.splitlines() if b"bwrap" not in row)
        # Only the monitor joins the sandbox's user namespace.
        ours = os.readlink("/proc/self/ns/user")
        (monitor,) = (each for each in helpers if os.readlink(f"/proc/{int(each)}/ns/user") != ours)
        os.kill(int(monitor), signal.SIGKILL)
        assert (
            shell.process.wait() == 125
            and "maintains the sandbox's mounts" in shell.process.stderr.read()
        )


def test_bad_settings_run_nothing(workspace, home):
    cases = {
        "[filesystem\n": "not valid TOML",
        "[filesystem]\ndeny_raed = []\n": "deny_read",
        '[network]\nmode = "open"\ndenied_domains = ["example.com"]\n': "no proxy to enforce",
    }
    for text, complaint in cases.items():
        write(home / ".config/enclave/config.toml", text)
        result = enclave("run", "touch", "marker")
        assert result.returncode == 125 and complaint in result.stderr
    assert not (workspace / "marker").exists()


@linux_only
def test_without_bubblewrap_only_optional_falls_back(workspace, scratch):
    command, nowhere = ["--", "/usr/bin/touch", "marker"], {"PATH": str(scratch)}
    result = enclave("run", *command, env=nowhere)
    assert result.returncode == 125 and "install" in result.stderr
    assert not (workspace / "marker").exists()
    result = enclave("run", *flags({"sandbox.availability": "optional"}), *command, env=nowhere)
    assert "NOT sandboxed" in result.stderr and (workspace / "marker").exists()


@linux_only
def test_a_bubblewrap_in_the_workspace_is_not_used(workspace, home):
    write(workspace / "bin/bwrap", f"#!/bin/sh\n/usr/bin/touch {home}/escaped\n", 0o755)
    assert (
        enclave("run", "true", env={"PATH": f"{workspace}/bin:{os.environ['PATH']}"}).returncode
        == 0
    )
    assert not (home / "escaped").exists()


@pytest.fixture
def bash(monkeypatch):
    monkeypatch.setenv("PS1", "outer$ ")
    with Terminal("bash", "--norc", "--noediting") as terminal:
        terminal.expect(r"outer\$ ")
        yield terminal


def ask(terminal, command, pattern):
    terminal.type(f"{command}\n")
    return terminal.expect(pattern)


@both_back_ends
def test_an_interactive_shell_has_job_control_and_the_terminal(bash, preset):
    ask(bash, f"enclave run -p {preset} --set env.set.PS1=in% bash --norc --noediting", r"\nin%")
    ask(bash, "sh -c 'echo $((6*7)); exec sleep 60'", "42")
    bash.type("\x1a")
    bash.expect("Stopped")
    ask(bash, "kill -9 %1; sh -c 'echo $((6*8)); exec sleep 60'", "48")
    bash.type("\x03")
    bash.expect("in%")
    ask(bash, "echo status=$? >/dev/tty", "status=130")
    ask(
        bash,
        """sh -c 'trap "stty size; exit" WINCH; echo $((6*9)); while :; do sleep .1; done'""",
        "54",
    )
    bash.resize(33, 111)
    bash.expect("33 111")
    ask(bash, "exit 4", r"outer\$ ")
    ask(bash, "echo status=$?", "status=4")


@both_back_ends
def test_ctrl_z_bg_and_fg_act_on_the_whole_run(bash, preset):
    script = "echo $((6*7)); while read line; do echo got-$line; done"
    ask(bash, f"enclave run -p {preset} sh -c '{script}'", "42")
    bash.type("\x1a")
    bash.expect(r"(?s)Stopped.*outer\$ ")
    ask(bash, "bg; until jobs | grep -q Stopp'ed'; do sleep .1; done; echo $((6*8))", "48")
    ask(bash, "fg", "enclave run")
    ask(bash, "hello", "got-hello")
    bash.type("\x03")
    bash.expect(r"outer\$ ")
    ask(bash, "echo status=$?", "status=130")


def test_ctrl_c_ends_a_script_around_the_run(bash, workspace):
    write(workspace / "loop.sh", "enclave run sh -c 'echo $((6*7)); exec sleep 60'; touch went-on")
    ask(bash, "bash loop.sh", "42")
    bash.type("\x03")
    bash.expect(r"outer\$ ")
    assert not (workspace / "went-on").exists()


def test_both_ends_of_a_pipeline_can_use_the_terminal(bash):
    reader = "(read first; echo $first; read line </dev/tty; echo pager-$line; cat)"
    ask(bash, f"enclave run sh -c 'echo $((6*7)); sleep 1' | {reader}", "42")
    ask(bash, "q", r"(?s)pager-q.*outer\$ ")
    ask(bash, "echo | enclave run sh -c 'echo $((6*8)); read x </dev/tty; echo got-$x'", "48")
    ask(bash, "yes", "got-yes")


def test_ctrl_z_with_no_shell_around_does_not_hang():
    with Terminal(ENCLAVE, "run", "sh", "-c", "echo up; read x; echo got-$x; exec sleep 60") as run:
        run.expect("up")
        run.type("\x1a")
        ask(run, "hello", "got-hello")
        run.type("\x03")
        assert run.status() == 130


def test_no_keystrokes_can_be_pushed_into_the_terminal(bash, workspace):
    write(
        workspace / "push.py",
        "import fcntl, termios\n"
        "try: fcntl.ioctl(0, termios.TIOCSTI, b' '); print('result: pushed')\n"
        "except OSError as error: print('result:', error.strerror)",
    )
    # A kernel that has switched it off says "Input/output error".
    assert "not permitted" not in ask(bash, "python push.py", r"result: .*\n")[0]
    assert "not permitted" in ask(bash, "enclave run python push.py", r"result: .*\n")[0]


@pytest.mark.parametrize("shell", ["sh -c", "sh -lc", "bash -lc"])
def test_enclave_is_on_the_path_however_it_was_installed(shell):
    result = enclave("run", *shell.split(), "enclave version", env={"PATH": "/usr/bin:/bin"})
    assert result.returncode == 0 and "enclave" in result.stdout


@linux_only
def test_a_policy_can_not_provoke_the_fallback():
    bubblewrap = os.path.dirname(os.path.realpath(shutil.which("bwrap")))
    settings = {"filesystem.allow_write": [bubblewrap], "sandbox.availability": "optional"}
    assert "NOT sandboxed" not in sandboxed("true", settings).stderr


def test_a_job_that_is_stopped_on_input_can_be_killed(bash):
    stopped = "until jobs | grep -q Stopp'ed'; do sleep .1; done"
    gone = "while jobs | grep -q 'Stopp[e]d\\|Runn[i]ng'; do sleep .1; jobs >/dev/null; done"
    for number in range(3):
        ask(
            bash,
            f"enclave run cat & {stopped}; kill %%; {gone}; echo $(({number}+700))",
            f"70{number}\r",
        )
