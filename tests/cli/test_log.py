"""`enclave log` and `enclave grants`."""

import json
import subprocess
from pathlib import Path

import pytest
from command_line import enclave
from support import ENCLAVE, PATIENCE, background, live_shell, sandboxed, write

from enclave_tui.decision.grants import GrantStore, new_grant
from enclave_tui.decision.kinds import subject_from
from enclave_tui.protocol.log import Log, logged_runs, logs_folder

FORMAT_1 = Path(__file__).parents[1] / "protocol/fixtures/log_format_1.jsonl"


def records(*words):
    return [json.loads(line) for line in enclave("log", "--json", *words).stdout.splitlines()]


@pytest.fixture
def two_runs(workspace):
    first = Log(str(workspace), "aaa111")
    first.write("started", "claude", "isolated, bubblewrap")
    first.write("allowed", "gh pr list", "answered once", "unboxexec", "user")
    first.write("allowed", "ls /Users/Émile", "a rule", "command", "rule")
    first.write("denied", 'echo "by:user"', "no answer", "command", "time-out")
    first.write("exited", "claude", "status 3")
    Log(str(workspace), "bbb222").write("started", "codex \x1b[2J")


def test_a_log_of_the_released_version_opens_whole(workspace):
    write(f"{logs_folder(str(workspace))}/1700000000000000000.0a1b2c.jsonl", FORMAT_1.read_text())
    old = [json.loads(line) for line in FORMAT_1.read_text().splitlines()]
    new = {"kind": "", "by": "", "data": None}
    assert [each | {"format": 1} for each in records()] == [each | new for each in old]
    assert "exit 3    claude" in enclave("log", "--runs").stdout
    sandboxed("true")
    assert len(records("--all")) == len(old) + 2


def test_the_latest_run_one_run_or_all(two_runs):
    assert [each["run"] for each in records()] == ["bbb222"]
    assert len(records("--run", "aaa111")) == 5 and len(records("--all")) == 6
    shown = enclave("log", "--all").stdout
    assert "allowed   user     host        gh pr list" in shown and "codex \\e[2J" in shown
    assert "--runs" in enclave("log", "--run", "nope", status=1).stderr


def test_runs_are_listed_with_how_they_ended(two_runs):
    with live_shell():
        runs = records("--runs")
    assert [(run["state"], run["status"]) for run in runs] == [
        ("exited", 3),
        ("lost", None),
        ("live", None),
    ]
    assert [run["run"] for run in records("--runs", "--filter", "claude")] == ["aaa111"]


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("GH list", ["gh"]),
        ("by:user", ["gh"]),
        ("user", ["gh", "ls", "echo"]),
        ("kind:host", ["gh"]),
        ("kind:unboxexec", ["gh"]),
        ("host", ["gh"]),
        ("kind:command !by:rule", ["echo"]),
        ("émile", ["ls"]),
        ('"by', ["echo"]),
        ("run:bbb", ["codex"]),
        ("summary", []),
    ],
)
def test_filters(two_runs, words, found):
    assert [each["summary"].split()[0] for each in records("--all", "--filter", words)] == found


def test_lines_that_cannot_be_read_are_reported_and_lose_nothing_else(two_runs, workspace):
    path = Path(logged_runs(str(workspace))["bbb222"][0])
    line = path.read_text()
    newer = line.replace('"format": 2', '"format": 9')
    path.write_bytes(f"\ufeff{line}oops\n{newer}{line}{line[:50]}".replace("\n", "\r\n").encode())
    result = enclave("log")
    assert result.stdout.count("started") == 2
    assert "damaged" in result.stderr and "newer enclave" in result.stderr


def test_following_goes_on_into_new_runs(two_runs):
    with background("log", "--follow", "--json") as follower:
        assert json.loads(follower.stdout.readline())["run"] == "bbb222"
        sandboxed("exit 4")
        started, exited = (json.loads(follower.stdout.readline()) for _ in range(2))
    assert (started["event"], exited["detail"]) == ("started", "status 4")


def test_following_one_run_ends_with_it(workspace):
    with live_shell() as shell:
        [run_id] = logged_runs(str(workspace))
        with background("log", "--follow", "--run", run_id) as follower:
            assert "started" in follower.stdout.readline()
            shell.finish()
            assert "exited" in follower.stdout.read() and follower.wait(PATIENCE) == 0


def test_following_ends_when_its_reader_leaves(two_runs):
    script = f"{ENCLAVE} log --follow | head -1"
    assert "codex" in subprocess.check_output(["sh", "-c", script], text=True, timeout=PATIENCE)


def test_grants_of_every_kind_are_listed_and_revoked(workspace, home):
    store, here = GrantStore(str(workspace)), str(workspace)
    host = {"argv": ["gh", "pr"], "program": "/usr/bin/gh", "dir": here, "env": {}}
    store.add(new_grant("always", subject_from("unboxexec", host), prefix=8))
    store.add(
        new_grant("always", subject_from("command", {"line": "ls | wc", "argv": None, "dir": here}))
    )
    store.add(new_grant("always", subject_from("network", {"host": "*.example.com", "port": 8443})))
    store.add(new_grant("always", subject_from("write", {"path": f"{home}/notes"})))
    lines = enclave("grants").stdout.splitlines()
    assert [line.split(maxsplit=2)[2] for line in lines] == [
        "host        gh pr …  in ~/src/shop",
        "command     ls | wc  in ~/src/shop",
        "network     connect *.example.com:8443",
        "write       write ~/notes",
    ]
    for line in lines:
        enclave("grants", "--revoke", line.split()[0])
    assert not store.all()
