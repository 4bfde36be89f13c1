"""`enclave run --trace`, with the real strace, and the closing lines that it leads to."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from support import (
    ENCLAVE,
    Terminal,
    background,
    enclave,
    flags,
    linux_only,
    logged,
    processes_with,
    sandboxed,
    wait_for,
    write,
)

pytestmark = [linux_only, pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")]


def traced(script, settings=None, **options):
    return enclave("run", "--trace", *flags(settings), "--", "sh", "-c", script, **options)


def logged_rows(home):
    rows = {e["data"]["id"]: e["data"] for e in logged() if "target" in (e["data"] or {})}.values()
    return {
        (row["operation"], row["target"].removeprefix(f"{home}/"), row["count"], row["noise"])
        for row in rows
        if row["state"] != "gone"
    }


def test_nothing_is_said_when_nothing_was_refused(home):
    listing = "touch a; ls /proc/self/fd; exit 7"
    result = traced(listing)
    assert (result.returncode, result.stderr) == (7, "")
    assert result.stdout == sandboxed(listing).stdout
    assert logged_rows(home) == set()


@pytest.mark.usefixtures("readable_home")
def test_refusals_that_a_program_hides_are_listed_exactly(home):
    for name in ("a/old", "b/old", "c/old", "d >é/old", "e/old", ".netrc", ".ssh/id"):
        write(home / name)
    script = """
import contextlib, os, threading
def quietly(act, *arguments):
    with contextlib.suppress(OSError):
        act(*arguments)
home = os.environ["HOME"]
for _ in range(3):
    quietly(open, home + "/a/new", "w")
quietly(open, home + "/.netrc")
quietly(os.stat, home + "/.ssh/id")
quietly(open, home + "/missing")
os.chdir(home + "/b")
quietly(os.mkdir, "made")
os.chdir("../c")
quietly(os.rename, "old", "new")
os.fchdir(os.open("../d >é", os.O_RDONLY))
quietly(os.symlink, "/etc/passwd", 'li"nk')
os.chdir("../e")
threading.Thread(target=quietly, args=(os.chmod, "old", 0o600)).start()
"""
    write("script.py", script)
    assert traced(f"{sys.executable} -IB script.py").returncode == 0
    assert logged_rows(home) == {
        ("write", "a/new", 3, False),
        ("read", ".netrc", 1, False),
        ("read", ".ssh/id", 1, True),
        ("write", "b/made", 1, False),
        ("write", "c/new", 1, False),
        ("write", 'd >é/li"nk', 1, False),
        ("write", "e/old", 1, False),
    }


@pytest.mark.usefixtures("readable_home")
def test_bytecode_is_logged_as_noise_and_left_out_of_the_closing_lines(home):
    write(home / "lib/module.py")
    result = traced(f"cd ~/lib; {sys.executable} -S -c 'import module'")
    assert (result.returncode, result.stderr) == (0, "")
    assert {noise for *_, noise in logged_rows(home)} == {True}


@pytest.mark.parametrize(
    "path", ["my notes/a", "it's $HOME;*/a", "line\nbreak\x85\u202e/a", ".toolrc", "-/a"]
)
def test_the_closing_command_really_allows_it(home, path):
    (home / path).parent.mkdir(exist_ok=True)
    write("name", path)
    script = 'echo hi > ~/"$(cat name)"'
    refused = traced(f"exec 2>/dev/null; {script}")
    assert refused.returncode != 0
    headline, command = (line.removeprefix("enclave: ") for line in refused.stderr.splitlines())
    assert headline.startswith("blocked write ~/") and headline.isprintable()
    subprocess.run(["bash", "-c", command], check=True, stdin=subprocess.DEVNULL)
    assert traced(script).stderr == ""
    assert (home / path).read_text() == "hi\n"


def test_it_works_while_commands_are_held_for_review(home):
    script = "rm -f a; echo $?; cd; mkdir new"
    result = traced(script, {"guard.denied_commands": ["rm"]})
    assert result.stdout == "126\n", result.stderr
    assert logged_rows(home) == {("write", "new", 1, False)}


def test_a_suspended_run_stalls_nothing_and_loses_no_count(home, workspace):
    (home / "notes").mkdir()
    script = "echo; read x; for n in $(seq 5000); do true > ~/notes/$n; done 2>/dev/null; : > done"
    with background("run", "--trace", "sh", "-c", script) as run:
        run.stdout.readline()
        run.send_signal(signal.SIGSTOP)
        print(file=run.stdin, flush=True)
        wait_for((workspace / "done").exists)
        run.send_signal(signal.SIGCONT)
        assert "write ~/notes ×5,000" in run.communicate()[1]


def test_job_control_and_ctrl_c():
    with Terminal("bash", "--norc", "--noediting") as shell:
        shell.type("enclave run --trace sh -c 'sed s/^/got-/; :'\nfirst\n")
        shell.expect("got-first")
        shell.type("\x1a")
        shell.expect("Stopped")
        shell.type("fg\n")
        shell.expect("sed s")
        shell.type("it\n")
        shell.expect("got-it")
        shell.type("\x03")
        shell.expect(r"[$#] $")
        shell.type("echo status-$?\n")
        shell.expect("status-130")


def test_sigkill_leaves_nothing():
    marker = f"sleep 600.{os.getpid()}"
    with background("run", "--trace", "sh", "-c", f"setsid {marker} & echo; {marker}") as run:
        run.stdout.readline()
        assert any(ENCLAVE in line for line in processes_with(marker))
        with open(f"/proc/{run.pid}/task/{run.pid}/children") as file:
            children = file.read().split()
        run.kill()

    def is_alive(pid):
        state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True).stdout
        return state[:1] not in (b"", b"Z")

    wait_for(lambda: not processes_with(marker) and not any(map(is_alive, children)))


def test_without_a_strace_to_trust_nothing_runs(scratch, workspace):
    (scratch / "bin").mkdir()
    os.symlink(shutil.which("bwrap"), scratch / "bin/bwrap")
    write(workspace / "bin/strace", "#!/bin/sh\n: > planted\n", 0o755)
    write(scratch / "old/strace", "#!/bin/sh\necho invalid option >&2; exit 1\n", 0o755)
    for folder, words in {
        scratch: "isn't installed",
        workspace / "bin": "a sandbox could change",
        scratch / "old": "invalid option",
    }.items():
        path = {"PATH": f"{folder}:{scratch}/bin"}
        result = enclave("run", "--trace", "/bin/sh", "-c", ": > ran", env=path)
        assert result.returncode == 125 and words in result.stderr and "Fix:" in result.stderr
    assert not {"ran", "planted"} & set(os.listdir(workspace))
