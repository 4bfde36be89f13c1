"""Which variables a command starts with."""

import os

import pytest
from support import enclave, flags, linux_only

HOST = {
    "AWS_SECRET_ACCESS_KEY": "made-up",
    "ANTHROPIC_API_KEY": "made-up",
    "GITHUB_TOKEN": "made-up",
    "MISE_GITHUB_TOKEN": "made-up",
    "npm_config__authToken": "made-up",
    "SSH_AUTH_SOCK": "/nowhere/agent",
    "DBUS_SESSION_BUS_ADDRESS": "unix:path=/nowhere/bus",
    "BASH_ENV": "/nowhere/rc",
    "SHOP_A": "a b\nc=d",
    "SHOP_B": "",
}


def inside(settings=None, *more, **host):
    result = enclave("run", *flags(settings), *more, "--", "env", "-0", env=HOST | host)
    assert result.returncode == 0, result.stderr
    return dict(entry.split("=", 1) for entry in result.stdout.split("\0")[:-1])


def test_only_the_basics_get_in(home):
    basics = {"LC_TIME": "C", "TZ": "Europe/Oslo", "COLORTERM": "truecolor", "LOGNAME": "ann"}
    variables = inside(**basics)
    assert not variables.keys() & HOST.keys()
    assert variables["XDG_RUNTIME_DIR"] == variables["TMPDIR"]
    basics |= {name: os.environ[name] for name in ("HOME", "LANG", "SHELL", "TERM", "USER")}
    assert basics.items() <= variables.items()
    assert variables["PATH"].endswith(os.environ["PATH"])
    assert variables["ENCLAVE_SANDBOX"] == "1"
    assert {"ENCLAVE_UNBOXEXEC_SOCK", "ENCLAVE_CONFIG", "TMPDIR"} <= variables.keys()


def test_a_run_on_the_host_keeps_everything():
    variables = inside({"env.set.SHOP_B": "set"}, "-p", "free")
    assert (HOST | {"SHOP_B": "set"}).items() <= variables.items()
    assert not variables.keys() & {"ENCLAVE_SANDBOX", "CARGO_HOME"}


@pytest.mark.parametrize("names", [["SHOP_A", "SHOP_B", "SHOP_UNSET"], ["SHOP_*"]])
def test_pass_hands_in_what_it_names(names):
    variables = inside({"env.pass": names})
    passed = {name: value for name, value in variables.items() if name in (*HOST, "SHOP_UNSET")}
    assert passed == {"SHOP_A": HOST["SHOP_A"], "SHOP_B": ""}


def test_set_beats_pass_which_beats_our_defaults():
    settings = {"env.pass": ["SHOP_A", "CARGO_HOME"], "agents": ["claude"]}
    settings |= {"env.set.SHOP_A": "$HOME", "env.set.ANTHROPIC_API_KEY": "other"}
    variables = inside(settings, CARGO_HOME="/mine")
    chosen = [variables[name] for name in ("SHOP_A", "ANTHROPIC_API_KEY", "CARGO_HOME")]
    assert chosen == ["$HOME", "other", "/mine"]
    assert "/enclave/" in inside(CARGO_HOME="/mine")["CARGO_HOME"]


@pytest.mark.parametrize("name", ["PATH", "HOME", "TMPDIR", "TEMP", "TMP", "ENCLAVE_SANDBOX"])
def test_pass_refuses_what_the_sandbox_owns(workspace, name):
    result = enclave("run", *flags({"env.pass": [name]}), "touch", "marker")
    assert result.returncode == 125
    assert name in result.stderr
    assert not (workspace / "marker").exists()


def test_a_pattern_does_not_bring_back_what_the_sandbox_owns():
    host = {"TMPDIR": "/var/tmp", "TMP": "/var/tmp", "TOOL": "x", "ENCLAVE_SETTINGS": "# secret"}
    variables = inside({"env.pass": ["T*", "E*"]}, **host)
    assert variables["TOOL"] == "x"
    assert variables["TMPDIR"] != "/var/tmp"
    assert not variables.keys() & {"TMP", "ENCLAVE_SETTINGS"}


def test_enclave_stays_on_a_path_that_was_set():
    settings = flags({"env.set.PATH": "/usr/bin:/bin"})
    result = enclave("run", *settings, "sh", "-c", "enclave version && echo $PATH")
    assert result.stdout.endswith(":/usr/bin:/bin\n")


@linux_only
def test_no_process_in_sight_holds_the_hosts_variables():
    script = "cat /proc/*/environ"
    assert "GITHUB_TOKEN" not in enclave("run", "sh", "-c", script, env=HOST).stdout
    passed = enclave("run", *flags({"env.pass": ["GITHUB_TOKEN"]}), "sh", "-c", script, env=HOST)
    assert "GITHUB_TOKEN" in passed.stdout
