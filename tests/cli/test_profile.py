import re
import tempfile
from pathlib import Path

import pytest
from support import ENCLAVE, Terminal, enclave, flags, linux_only, repository, sandboxed, write

from enclave_tui.base import data

START = "(version 1)\n(allow default)\n(deny file-write*)\n"
GLOBS = {
    "filesystem.allow_write": ["~/notes", "~/logs/*.log", "/tmp/shared", "/var/tmp/other"],
    "filesystem.deny_write": ["**/.env", 'odd "name" (1)'],
    "filesystem.deny_read": ["~/private", "**/*.pem", "secrets/key"],
    "filesystem.allow_read": ["~/.ssh/known_hosts", "~/.aws", "~/private/shown"],
    "network.unix_sockets": ["~/.docker/run/docker.sock"],
}


def lint(*words, settings=None, **options):
    result = enclave("profile", "--lint", *flags(settings), *words, **options)
    assert "Traceback" not in result.stderr
    return result.returncode, result.stdout.splitlines()


def test_it_prints_seatbelt_on_every_system():
    text = enclave("profile", "--set", 'filesystem.allow_write=["~/notes"]').stdout
    assert text.startswith("(version 1)\n")
    assert (
        '; filesystem.allow_write\n(allow file-write*\n  (subpath (string-append (param "HOME")'
        in text
    )
    assert "--unshare-user" in enclave("profile", "--backend", "bubblewrap").stdout
    assert enclave("profile", "claude").stdout != enclave("profile").stdout


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["-p", "free"],
        flags(GLOBS),
        flags(GLOBS | {"filesystem.home": "hidden", "network.mode": "none"}),
        flags({"sandbox.workspace": "read-only", "filesystem.allow_write": ["build"]}),
        *([agent] for agent in data.agents()),
        [*flags({"filesystem.home": "hidden"}), "claude"],
    ],
    ids=lambda words: " ".join(words)[-30:],
)
def test_a_generated_profile_has_no_finding(words, workspace):
    repository(workspace)
    write(workspace / "app/.env")
    write(workspace / "app/key.pem")
    assert lint(*words) == (0, [])


def test_nor_has_it_in_a_home_under_tmp_or_once_exported():
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        where = {"cwd": write(Path(home, "shop/README")).parent, "env": {"HOME": home}}
        assert lint(**where) == (0, [])
        exported = write(Path(home, "my.sb"), enclave("profile", **where).stdout)
        assert lint("-f", exported, **where) == (0, [])


def test_findings_have_a_place_and_only_errors_fail(workspace):
    write(workspace / "my.sb", START + '(allow file-write* (subpath "/tmp/x"))\n')
    status, lines = lint("-f", "my.sb")
    assert status == 0
    assert any(re.match(r"my.sb:4:20: warning: .*/private/tmp/x", line) for line in lines)
    assert any(re.match(r"my.sb:2:1: warning: .*\.ssh.* readable", line) for line in lines)
    assert any("docker.sock" in line for line in lines)
    (workspace / "my.sb").write_bytes(b"\xef\xbb\xbf(version 1)\r\n(deny file-raed*)\r\n")
    message = "my.sb:2:7: error: unknown operation file-raed*; did you mean file-read*?"
    assert lint("-f", "my.sb") == (1, [message])


def test_parameters_come_from_the_command_line(workspace):
    write(workspace / "my.sb", '(version 1)\n(allow file-read* (subpath (param "DATA")))')
    assert "-D DATA=" in lint("-f", "my.sb")[1][0]
    assert lint("-f", "my.sb", "-D", "DATA=/data") == (0, [])


def test_a_custom_profile_is_linted_with_what_is_appended():
    assert lint(settings={"sandbox_profile": START}) == (0, [])
    (line,) = lint(settings={"sandbox_profile": "(version 1)(allow default)"})[1]
    assert "no isolation" in line
    idle = '(allow file-write* (subpath (string-append (param "HOME") "/.ssh")))'
    (line,) = lint(settings={"sandbox_profile": START + idle})[1]
    assert line.startswith(
        "sandbox_profile:4:1: warning: this never wins: the rest of the boundary"
    )


@linux_only
def test_lint_says_what_a_launch_on_linux_would(workspace):
    dropped = {"sandbox_profile": START + '(allow file-write* (regex #"log$"))'}
    status, (line,) = lint(settings=dropped)
    assert (status, sandboxed("true", dropped).returncode) == (0, 0)
    assert line.startswith("sandbox_profile:4:1: warning: dropped on Linux")
    stopping = write(workspace / "my.sb", START + '(deny file-read* (regex #"pem$"))')
    status, (line,) = lint(settings={"sandbox_profile_file": stopping})
    assert (status, sandboxed("true", {"sandbox_profile_file": stopping}).returncode) == (1, 125)
    assert line.startswith(f"{stopping}:4:1: error: the launch would stop")
    assert (lint("-f", stopping)[0], lint("-f", stopping, "--backend", "bubblewrap")[0]) == (0, 1)


def test_a_loop_gets_an_error(workspace):
    write(workspace / "my.sb", "(version 1)\n(define (spin) (spin))\n(spin)")
    status, (line,) = lint("-f", "my.sb")
    assert status == 1
    assert "loop" in line


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_colour_but_no_control_character(no_colour, workspace):
    text = START + "; \x1b]0;title\x07 \u202e\n; the end\n"
    write(workspace / "my.sb", text)
    assert enclave("profile", "-f", "my.sb").stdout == text
    with Terminal("env", f"NO_COLOR={no_colour}", ENCLAVE, "profile", "-f", "my.sb") as terminal:
        shown = terminal.expect(r"(?s).*the end")[0]
    assert ("\x1b[" in shown) == (not no_colour)
    assert "\\e]0;title\\x07 \\u202e" in shown


@linux_only
def test_inside_a_run_it_shows_that_run(home):
    settings = {"filesystem.allow_write": ["~/notes"], "env.set.TOKEN": "made-up"}
    script = "enclave profile && enclave profile --backend bubblewrap && enclave profile --lint"
    result = sandboxed(script, settings)
    assert result.returncode == 0, result.stderr
    assert '(param "HOME") "/notes"' in result.stdout
    assert f"--bind {home}/notes {home}/notes" in result.stdout
    assert not re.search("made-up|warning|run-preview", result.stdout)
    custom = {"sandbox_profile": START + '(allow file-write* (regex #"log$"))\n'}
    result = sandboxed("enclave profile && enclave profile --lint", custom)
    assert result.stdout.startswith(custom["sandbox_profile"])
    assert "sandbox_profile:4:1: warning: dropped on Linux" in result.stdout
