"""What upstream enclave's README promises, through our `enclave`."""

import os
import re
import socket
import tomllib
from pathlib import Path

import pytest
from command_line import enclave

from enclave_tui import __version__

PROFILE = """(version 1)
(allow default)
(deny file-write*)
(allow file-write*
    (subpath (param "WORKDIR"))
    (subpath (string-append (param "HOME") "/notes"))
    (subpath "/tmp")
)
"""


@pytest.fixture
def program(home, monkeypatch):
    """Installs a script on the host's PATH, outside what a sandbox can write."""
    folder = home / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def install(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return install


def allowing(*patterns, more=""):
    Path("enclave.toml").write_text(f"unboxexec_allowed_commands = {list(patterns)}\n{more}")
    enclave("trust", "--yes")


def unboxexec(*words, status=0):
    return enclave("run", "--", "enclave", "unboxexec", *words, status=status)


def can_write(path, *flags):
    script = 'touch "$1" && echo written; true'
    enclave("run", *flags, "--", "sh", "-c", script, "sh", path)
    return path.exists()


@pytest.mark.parametrize(
    ("words", "received"),
    [
        ("copilot", "copilot"),
        ("claude", "claude"),
        ("-- claude --dangerously-skip-permissions", "claude --dangerously-skip-permissions"),
        ("-c my.toml copilot", "copilot"),
        ("--config my.toml -- claude -p hello", "claude -p hello"),
        ("--config=my.toml claude", "claude"),
    ],
)
def test_the_ways_to_start_a_command(program, workspace, words, received):
    (workspace / "my.toml").touch()
    for name in ("claude", "copilot"):
        program(name, f'echo "$ENCLAVE_SANDBOX" {name} "$@"')
    said = enclave("run", *words.split()).stdout
    # Claude Code is also given its hooks.
    assert re.sub(r" --(settings |plugin-dir=)\S+", "", said) == f"1 {received}\n"


def test_a_commands_output_and_status_come_through(workspace):
    (workspace / ".hidden").touch()
    assert ".hidden" in enclave("run", "--", "ls", "-la").stdout
    enclave("run", "--", "sh", "-c", "exit 7", status=7)


def test_by_default_writes_stay_in_the_workspace_and_tmp(workspace, home):
    assert can_write(workspace / "file") and not can_write(home / "file")
    assert can_write(home / "file", "-p", "free")
    enclave("run", "--", "sh", "-c", 'rm "$(mktemp /tmp/enclave-test.XXXXXX)"')


def test_claude_keeps_its_state(program, home):
    program("claude", 'echo saved > "$HOME/.claude/history.jsonl"')
    (home / ".claude").mkdir()
    enclave("run", "claude")
    assert (home / ".claude/history.jsonl").read_text() == "saved\n"


def test_the_three_variables():
    script = 'test -S "$ENCLAVE_UNBOXEXEC_SOCK" && echo "#$ENCLAVE_SANDBOX" && cat $ENCLAVE_CONFIG'
    printed = enclave("run", "--", "sh", "-c", script).stdout
    assert printed.startswith("#1\n")
    assert tomllib.loads(printed)["unboxexec_allowed_commands"] == []


@pytest.mark.parametrize("config_home", [None, "xdg"])
def test_each_scope_overrides_the_one_before(home, workspace, monkeypatch, config_home):
    def patterns(*flags):
        enclave("trust", "--yes")
        return tomllib.loads(enclave("config", *flags).stdout)["unboxexec_allowed_commands"]

    if config_home:
        monkeypatch.setenv("XDG_CONFIG_HOME", str(home / config_home))
    files = {
        "init-user": home / (config_home or ".config") / "enclave/config.toml",
        "init": workspace / "enclave.toml",
        "init-local": workspace / "enclave.local.toml",
    }
    expected = []
    for command, path in files.items():
        enclave(command)
        assert patterns() == expected
        expected = [f"^{command}"]
        path.write_text(f"{path.read_text()}unboxexec_allowed_commands = {expected}\n")
        assert patterns() == expected
    (workspace / "my.toml").write_text('unboxexec_allowed_commands = ["^mine"]')
    assert patterns("--config", "my.toml") == ["^mine"]


def test_config_prints_upstreams_layout(home):
    enclave("init-user")
    allowing("^playwright-cli")
    printed = enclave("config").stdout
    assert printed.startswith(
        "# Loaded config files:\n"
        f"#   user:    {home}/.config/enclave/config.toml\n"
        "#   project: ./enclave.toml\n"
        "#   local:   (none)\n"
    )
    assert '\nsandbox_profile = ""\n' in printed
    assert '\nunboxexec_allowed_commands = [\n  "^playwright-cli",\n]\n' in printed


@pytest.mark.usefixtures("readable_home")
def test_a_custom_profile_decides_writes_with_its_parameters(workspace, home):
    (home / "notes").mkdir()
    assert not can_write(home / "notes/file")
    allowing(more=f"sandbox_profile = '''\n{PROFILE}'''")
    assert can_write(home / "notes/file") and can_write(workspace / "file")
    assert not can_write(home / "file")


@pytest.mark.parametrize("prefix", [(), ("run", "--", "enclave")], ids=["outside", "inside"])
def test_profile_prints_the_one_in_use(prefix):
    built_in = enclave(*prefix, "profile").stdout
    assert "(version 1)" in built_in and '"/notes"' not in built_in
    allowing(more=f"sandbox_profile = '''\n{PROFILE}'''")
    assert PROFILE in enclave(*prefix, "profile").stdout


def test_unboxexec_refuses_until_a_pattern_allows(home):
    refusal = unboxexec("--", "touch", home / "file", status=1).stderr
    assert "unboxexec_allowed_commands" in refusal and not (home / "file").exists()
    allowing("^touch ", "^echo hello from")
    unboxexec("--", "touch", home / "file")
    assert (home / "file").exists()
    assert unboxexec("--", "echo", "hello from outside").stdout == "hello from outside\n"


@pytest.mark.parametrize("flag", ["--dir", "-C"])
def test_unboxexec_in_another_folder(flag):
    allowing("^pwd")
    assert unboxexec(flag, "/tmp", "--", "pwd", "-P").stdout == f"{os.path.realpath('/tmp')}\n"


@pytest.mark.parametrize("flag", ["--timeout", "-t"])
def test_unboxexec_with_a_timeout(flag):
    allowing("^sleep")
    unboxexec(flag, "300", "--", "sleep", "0")
    assert "time" in unboxexec(flag, "1", "--", "sleep", "600", status=1).stderr


def test_the_skill(workspace):
    enclave("skill", "--install")
    assert (workspace / ".claude/skills/enclave/SKILL.md").read_text() == enclave("skill").stdout


def test_the_version():
    assert enclave("version").stdout == f"enclave version {__version__}\n"
    assert __version__ in enclave("--version").stdout


# Where we differ on purpose, a setting brings back what upstream does.


def test_env_needs_its_names_listed(program):
    program("my-command", 'echo "$API_KEY $DEBUG"')
    words = ("--env", "API_KEY=secret", "-e", "DEBUG=1", "--", "my-command")
    allowing("^my-command")
    assert "unboxexec_allowed_env" in unboxexec(*words, status=1).stderr
    allowing("^my-command", more='unboxexec_allowed_env = ["API_KEY", "DEBUG"]')
    assert unboxexec(*words).stdout == "secret 1\n"


def test_a_pattern_matches_from_the_start():
    allowing("hello")
    assert "from the start" in unboxexec("--", "echo", "hello", status=1).stderr
    allowing(".*hello")
    assert unboxexec("--", "echo", "hello").stdout == "hello\n"


def test_the_environment_is_filtered(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "made-up")
    enclave("run", "printenv", "SHOP_TOKEN", status=1)
    allowing(more='env.pass = ["SHOP_*"]')
    assert enclave("run", "printenv", "SHOP_TOKEN").stdout == "made-up\n"


def test_workspace_files_need_trust(workspace):
    (workspace / "enclave.toml").write_text('unboxexec_allowed_commands = ["^echo"]')
    assert "enclave trust" in enclave("run", "touch", "ran", status=125).stderr
    assert not (workspace / "ran").exists()
    enclave("run", "-c", "enclave.toml", "true")
    enclave("trust", "--yes")
    enclave("run", "true")


def test_the_network_is_an_allow_list_until_it_is_opened():
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; exit(socket.socket().connect_ex({server.getsockname()}) > 0)"
        call = ["python", "-c", code]
        enclave("run", "--", *call, status=1)
        enclave("run", "--set", "network.mode=open", "--", *call)
