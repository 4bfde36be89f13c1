"""The queries that hooks and `enclave why` send to a run."""

import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import enclave, flags, follower, linux_only, live_shell, repository, write

REVIEWED = {"preset": "protected", "guard.denied_commands": ["git push"]}


def asker(shell, workspace):
    path = shell("echo $ENCLAVE_UNBOXEXEC_SOCK").stdout.strip()

    def ask(line, **more):
        query = {"query": "review.line", "line": line, "dir": str(workspace), "source": "claude"}
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(path)
            connection.sendall(json.dumps(query | more).encode())
            return json.loads(connection.makefile().readline())["error"]

    return ask


@linux_only
def test_a_hooks_line_goes_to_rules_then_grants_then_the_user(workspace):
    with live_shell(REVIEWED) as shell, ThreadPoolExecutor() as pool:
        ask = asker(shell, workspace)
        assert ask("ls | wc -l") == ""
        assert "git push: matches `git push` in guard.denied_commands" in ask("ls; git push")
        assert "no panel is attached" in ask("make >log")
        with follower() as next_request:
            reply = pool.submit(ask, "make >log")
            request = next_request()
            assert request["details"] == {
                "line": "make >log",
                "argv": None,
                "dir": str(workspace),
                "source": "claude",
                "parts": [["make >log", "ask", "redirects output to a file"]],
                "families": [],
            }
            enclave("approve", request["id"], "--run")
            assert reply.result() == ""
        assert ask("make >log") == ""
        assert shell("enclave why run 'make >log'").stdout.startswith("allow: grant")
        for bad in ({"source": "exec"}, {"source": []}, {"dir": 1}, {"dir": "a" * 5000}):
            assert "bad request" in ask("ls", **bad)
        assert "bad request" in ask("ls\0")


@linux_only
def test_with_no_judge_auto_asks_and_says_why():
    result = enclave("run", "-p", "reviewed", "--", "sh", "-c", "touch a")
    assert "No judge is set up" in result.stderr
    assert result.returncode == 126


def test_why_explains_each_part():
    result = enclave("why", "run", *flags(REVIEWED), "git status && make | tee $LOG")
    assert result.stdout.startswith("ask: make: matches no rule")
    assert result.stdout.splitlines()[1:] == [
        "  allow  git status  only reads",
        "  ask    make        matches no rule",
        "  ask    tee $LOG    holds an expansion",
    ]
    told = json.loads(enclave("why", "--json", "run", *flags(REVIEWED), "ls").stdout)
    assert (told["verdict"], told["unboxexec"]["verdict"]) == ("allow", "ask")
    assert told["parts"] == [{"text": "ls", "verdict": "allow", "reason": "only reads"}]
    denied = enclave("why", "run", *flags(REVIEWED | {"preset": "isolated"}), "ls; git push")
    assert denied.stdout.startswith("deny")


@linux_only
def test_why_connect_counts_grants_inside_and_outside():
    def outside(host):
        return enclave("why", "connect", host).stdout.partition(":")[0]

    assert (outside("pypi.org"), outside("a.example"), outside("udp:pypi.org:53")) == (
        *("allow", "ask", "deny"),
    )
    with live_shell() as shell:
        assert shell("enclave why connect a.example").stdout.startswith("ask")
        assert enclave("allow", "--domain", "a.example").returncode == 0
        assert shell("enclave why connect a.example").stdout.startswith("allow: grant")
        assert shell("enclave why connect a.example:22").stdout.startswith("ask")
    assert outside("a.example") == "ask"
    assert enclave("allow", "--domain", "a.example", "--always").returncode == 0
    assert outside("a.example") == "allow"


@linux_only
def test_inside_why_write_says_what_the_command_can_do(home, workspace):
    repository(workspace)
    write(workspace / "locked")
    write(workspace / "shared.cfg"), write(".git/config", "[include]\npath = ../shared.cfg\n")
    write(home / ".npmrc")
    with live_shell({"filesystem.deny_write": ["locked"]}) as shell:
        told = shell("enclave why write ~/notes").stdout
        assert f"asks the user: enclave allow --write {home}/notes" in told
        assert "this run's copy" in shell("enclave why write .git/config").stdout
        assert "enclave unboxexec -- git" in shell("enclave why write shared.cfg").stdout
        assert "enclave allow" not in shell("enclave why write locked").stdout
        told = shell("enclave why write ~/.npmrc").stdout
        assert f"warns and asks the user: enclave allow --write {home}/.npmrc" in told


@linux_only
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_inside_why_write_touches_no_secret(home):
    write(home / ".ssh/id")
    result = enclave("run", "--trace", "--", "enclave", "why", "write", home / "notes/a")
    assert (result.stdout[:4], result.stderr) == ("deny", "")
