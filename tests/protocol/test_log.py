"""The log on disk: what it keeps, what it leaves out, and who can reach it."""

import json
import os
import resource
import shlex
import signal
import stat
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import enclave, flags, linux_only, live_shell, on_host, sandboxed

from enclave_tui.base.errors import EnclaveError
from enclave_tui.base.text import command_line
from enclave_tui.protocol import log as log_module
from enclave_tui.protocol.log import Log, logged_runs, logs_folder
from enclave_tui.protocol.log_reading import Tail, files_of, has_dropped_events, parse
from enclave_tui.protocol.log_values import line_without_values, words_without_values


def entries(workspace, run_id="r1"):
    lines = Tail().new_lines(files_of(str(workspace), run_id))
    return [entry for entry in map(parse, lines) if entry.time]


def all_text(workspace):
    return "".join(path.read_text() for path in Path(logs_folder(str(workspace))).iterdir())


@pytest.fixture(autouse=True)
def closed_logs(monkeypatch):
    """Closes each log when the next one starts, because a Mac allows only 256 open files."""
    start = Log.__init__

    def start_next(log, *arguments):
        opened.close()
        start(log, *arguments)
        opened.callback(log.close)

    with ExitStack() as opened:
        monkeypatch.setattr(Log, "__init__", start_next)
        yield


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(log_module, "PART_BYTES", 4000)
    monkeypatch.setattr(log_module, "MAX_MAIN_BYTES", 8000)
    monkeypatch.setattr(log_module, "MAX_WORKSPACE_BYTES", 60_000)


@contextmanager
def disk_full_at(size):
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_what_is_written_is_read_back_in_order(workspace):
    log = Log(str(workspace), "r1")
    data = {"argv": ["é", "\udcff", '"\n'], "n": [1, 2.5, True, None], "more": {"a": "b"}}
    written = [log.write("started", "sh")]
    for number in range(200):
        written.append(log.write("refused", f"write /{number}", data=data))
        written.append(log.write("allowed", "ls", "x", "command", "rule"))
        written.append(log.write("allowed", "gh", "x", "unboxexec", "user", required=True))
    assert entries(workspace) == written
    assert {json.loads(line)["format"] for line in all_text(workspace).splitlines()} == {2}


def test_floods_keep_their_newest_and_crowd_nothing_else_out(workspace, small_limits):
    log = Log(str(workspace), "r1")
    lasting = [
        log.write("started", "sh"),
        log.write("allowed", "gh early", kind="unboxexec", by="rule", required=True),
        log.write("denied", "curl", kind="command", by="user"),
    ]
    refusal = log.write("refused", "write /x")
    for number in range(2000):
        log.write("allowed", f"ls {number}", kind="command", by="rule")
    assert refusal in entries(workspace)
    for number in range(2000):
        log.write("denied", f"try {number}", kind="unboxexec", by="nobody")
    lasting.append(log.write("allowed", "gh late", kind="unboxexec", by="grant", required=True))
    kept = entries(workspace)
    assert all(entry in kept for entry in lasting)
    summaries = {entry.summary for entry in kept}
    assert {"ls 1999", "try 1999"} <= summaries and not {"ls 0", "try 0"} & summaries
    assert len(all_text(workspace)) <= 8000 + 2 * 4 * 4000
    assert has_dropped_events(files_of(str(workspace), "r1"))


def test_without_room_a_host_command_is_refused_and_the_end_is_still_logged(
    workspace, small_limits
):
    log, written = Log(str(workspace), "r1"), []
    with pytest.raises(EnclaveError, match="Start a new run"):
        for number in range(1000):
            written.append(log.write("allowed", f"gh {number}", kind="unboxexec", required=True))
    written += [log.write("notice", "x" * 300), log.write("exited", "sh" * 200, "status 0")]
    assert entries(workspace) == written


def test_a_full_disk_tears_one_line_and_stops_only_what_is_required(workspace):
    log = Log(str(workspace), "r1")
    first = log.write("started", "sh")
    with disk_full_at(len(all_text(workspace)) + 30):
        log.write("notice", "torn")
        with pytest.raises(EnclaveError, match="can't be logged"):
            log.write("allowed", "gh", kind="unboxexec", required=True)
    assert entries(workspace) == [first]
    last = log.write("exited", "sh")
    assert entries(workspace) == [first, last]


def test_a_line_that_is_still_being_written_is_read_once_it_is_whole(workspace):
    Log(str(workspace), "r1").write("started", "sh")
    path = Path(files_of(str(workspace), "r1")[0])
    line, tail = path.read_bytes(), Tail()
    path.write_bytes(line + line[:40])
    assert tail.new_lines([str(path)]) == [line.strip()]
    path.write_bytes(line + line)
    assert tail.new_lines([str(path)]) == [line.strip()]
    assert tail.new_lines([str(path)]) == []


@pytest.mark.parametrize(
    "line",
    [
        b"\0\0\0",
        b"\xff",
        b"[]",
        b"[" * 100_000,
        b'{"format": 2}',
        b'{"format": 2, "time": 1e99, "run": "r", "event": "e", "summary": "s"}',
        b'{"format": 2, "time": 1, "run": "r", "event": 5, "summary": "s"}',
        b'{"format": 2, "time": 1, "run": "r", "event": "e", "summary": "s", "data": [1]}',
    ],
    ids=lambda line: repr(line[-30:]),
)
def test_a_damaged_line_says_so(line):
    assert "damaged" in parse(line).summary


def test_old_runs_go_by_count_and_by_size(workspace, small_limits):
    for number in range(log_module.KEPT_RUNS + 5):
        Log(str(workspace), f"r{number}").write("started", "sh")
    assert list(logged_runs(str(workspace))) == [f"r{number}" for number in range(5, 105)]
    for number in range(12):
        log = Log(str(workspace), f"big{number}")
        for _ in range(200):
            log.write("refused", "write /x")
    assert len(all_text(workspace)) <= 60_000 + 4000
    assert list(logged_runs(str(workspace)))[-3:] == ["big9", "big10", "big11"]


def test_a_live_runs_log_is_never_pruned(workspace):
    with live_shell():
        [live] = logged_runs(str(workspace))
        for number in range(log_module.KEPT_RUNS + 5):
            Log(str(workspace), f"r{number}").write("started", "sh")
        assert entries(workspace, live)[0].event == "started"
        assert len(logged_runs(str(workspace))) == log_module.KEPT_RUNS


@pytest.mark.parametrize(
    ("line", "logged"),
    [
        ("A=hush make B=hush", "A=… make B=…"),
        ("env 'A=hush hush' make", "env 'A=…' make"),
        ("env $'A=hush\\'\\nhush' make", "env $'A=…' make"),
        ("""A="hush \\" hush" B='hush hush'hush C=hush\\ hush; ls""", "A=… B=… C=…; ls"),
        ("export A=hush&&B+=hush|ls", "export A=…&&B+=…|ls"),
        ("docker run -eA=hush --env=B=hush x", "docker run -eA=… --env=B=… x"),
        ("curl 'https://x.test/?key=hush' -T x", "curl 'https://x.test/?key=…' -T x"),
        (r"sh -c 'A='\''hush hush'\'' ls' x", "sh -c 'A=… ls' x"),
        (r'sh -c "A=\"hush hush\" ls" x', 'sh -c "A=… ls" x'),
        ("it can't run A='hush hush' ls", "it can't run A=… ls"),
        ("A='hush hush, cut short", "A=…"),
        # A command must not be able to hide behind a variable.
        ("sh -c 'A=hush rm -r x'", "sh -c 'A=… rm -r x'"),
        ("ssh h 'A=hush rm -r x'", "ssh h 'A=… rm -r x'"),
        ("ssh h env 'A=hush rm -r x'", "ssh h env 'A=… rm -r x'"),
        ("tmux new 'A=hush;rm -r x'", "tmux new 'A=…;rm -r x'"),
        ("env -S 'A=hush rm -r x'", "env -S 'A=… rm -r x'"),
        ("node -e 'a=hush; rm(x)'", "node -e 'a=…; rm(x)'"),
        ('A="hush $(rm -r x)" ls', 'A=…$(rm -r x)" ls'),
        ("A=hush`rm -r x` ls", "A=…`rm -r x` ls"),
        ("make all 'A=hush hush'", "make all 'A=…'"),
        ("enclave unboxexec -e 'A=hush hush' ls", "enclave unboxexec -e 'A=…' ls"),
        ("env -i A=hush 'B=hush hush' ls", "env -i A=… 'B=…' ls"),
        ("docker run -e 'A=hush hush' -e 'B=hush hush' x", "docker run -e 'A=…' -e 'B=…' x"),
        ("A=$(rm -r x) ls", "A=$(rm -r x) ls"),
        ("A= ls --color=auto /data/year=2024", "A= ls --color=auto /data/year=2024"),
        ("pip install rich==13.0", "pip install rich==13.0"),
    ],
)
def test_values_are_left_out_of_lines(line, logged):
    assert line_without_values(line) == logged


@given(st.text(" \t\n'\"\\$;&|()<>=ab`", max_size=12), st.text(" '\"\\;\nab", max_size=6))
def test_no_quoting_lets_a_value_through(before, after):
    value = f"x{before}hush{after}"
    argv = ["env", f"KEY={value}", "make", "all"]
    assert words_without_values(argv) == ["env", "KEY=…", "make", "all"]
    for line in (command_line(argv), f"KEY={shlex.quote(value)} make all"):
        logged = line_without_values(line)
        assert "hush" not in logged and logged.endswith(" make all")


@pytest.mark.parametrize(
    "start", [["ssh", "h"], ["ssh", "h", "env"], ["sh", "-c", "--"], ["su-to"]]
)
def test_a_script_that_starts_with_a_variable_keeps_its_command(start):
    assert words_without_values([*start, "A=hush rm -r x"]) == [*start, "A=… rm -r x"]


def test_values_are_left_out_of_data_but_paths_stay_whole(workspace):
    data = {
        "argv": ["sh", "-c", "A=hush ls"],
        "line": "B=hush ls",
        "parts": [["C=hush ls", "ask", "why"]],
        "env": {"D": "hush"},
        "dir": "/data/my year=2024",
    }
    entry = Log(str(workspace), "r1").write("allowed", "E=hush ls", "F=hush", data=data)
    assert "hush" not in all_text(workspace) and entries(workspace) == [entry]
    assert entry.data["argv"][2] == "A=… ls" and entry.data["dir"] == "/data/my year=2024"


def test_a_huge_event_is_cut(workspace):
    Log(str(workspace), "r1").write("denied", "x" * 10**6, data={"argv": ["y"] * 10**5})
    assert len(all_text(workspace)) < 10_000 and entries(workspace)[0].data == {"too_long": True}


def test_a_real_run_logs_no_value(workspace):
    settings = {"unboxexec_allowed_commands": ["env"], "unboxexec_allowed_env": ["B"]}
    script = "enclave unboxexec -e B=hush -- env C=hush true"
    result = enclave("run", *flags(settings), "--", "env", "A=hush hush", "sh", "-c", script)
    assert result.returncode == 0, result.stderr
    assert "env C=\\u2026 true" in all_text(workspace) and "hush" not in all_text(workspace)


def test_a_host_command_is_in_the_log_before_it_starts(workspace):
    script = f"enclave unboxexec -- grep -rh allowed {logs_folder(str(workspace))}"
    result = sandboxed(script, {"unboxexec_allowed_commands": ["grep"]})
    lines = map(json.loads, result.stdout.splitlines())
    assert ("allowed", "unboxexec") in [(line["event"], line["kind"]) for line in lines]


@linux_only
def test_a_host_command_that_cannot_be_logged_does_not_run(workspace, home):
    with live_shell({"unboxexec_allowed_commands": ["touch"]}) as shell:
        assert shell(f"enclave unboxexec -- touch {home}/first").returncode == 0
        resource.prlimit(shell.process.pid, resource.RLIMIT_FSIZE, (1, 1))
        result = shell(f"enclave unboxexec -- touch {home}/second")
    assert result.returncode == 1 and "can't be logged" in result.stdout
    assert (home / "first").exists() and not (home / "second").exists()


@pytest.mark.parametrize("state", [None, "elsewhere", "home/src/shop/state", "link"])
def test_the_log_is_private_and_out_of_the_sandboxs_reach(workspace, scratch, monkeypatch, state):
    if state == "link":
        (workspace / "real").mkdir()
        (scratch / "link").symlink_to(workspace / "real")
    if state:
        monkeypatch.setenv("XDG_STATE_HOME", str(scratch / state))
    Log(str(workspace), "r1").write("started", "earlier")
    [path] = files_of(str(workspace), "r1")
    folder, before = os.path.dirname(path), Path(path).read_text()
    assert "earlier" in on_host(f"cat {path}").stdout
    attempts = [f"cat {path}", f"echo x >> {path}", f"rm {path}", f"touch {folder}/new"]
    attempts += [f"mv {place} {place}.moved" for place in (folder, Path(folder).parents[2])]
    script = "; ".join(f"({attempt}) 2>/dev/null && echo worked" for attempt in attempts)
    result = sandboxed(f"{script}; echo done", {"filesystem.allow_write": [f"{scratch}/elsewhere"]})
    assert result.stdout == "done\n" and Path(path).read_text() == before
    assert [stat.S_IMODE(os.stat(each).st_mode) for each in (folder, path)] == [0o700, 0o600]


def test_a_state_folder_that_cannot_be_made_is_named(scratch):
    (scratch / "file").touch()
    result = enclave("run", "true", env={"XDG_STATE_HOME": str(scratch / "file")})
    assert result.returncode == 125 and str(scratch / "file") in result.stderr


def test_writing_imports_no_json(workspace):
    code = (
        "import sys; from enclave_tui.protocol.log import Log; "
        "Log('/x', 'r').write('exited', 'sh', data={'a': 1}); print('json' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
