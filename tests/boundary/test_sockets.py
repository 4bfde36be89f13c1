"""Host sockets and the network, against servers that the tests start."""

import json
import os
import socket
import subprocess
import sys
from contextlib import chdir

import pytest
from support import (
    ENCLAVE,
    enclave,
    linux_only,
    live_shell,
    need_unshare,
    on_host,
    sandboxed,
    wait_for,
    write,
)

# Runs its arguments as on a kernel without Landlock.
WITHOUT_LANDLOCK = """
import os, sys
from enclave_tui.process.linux import libc, seccomp as s
libc.call("prctl", 38, 1, 0, 0, 0)
s.install(s.load(0) + s.when(s.IF_EQUAL, 444, s.refuse(38)) + s.ALLOW)
os.execv(sys.argv[1], sys.argv[1:])
"""


def connect(address, family="AF_UNIX"):
    code = f"import socket; socket.socket(socket.{family}).connect({json.dumps(address)})"
    return f"python -c '{code.replace('[', '(').replace(']', ')')}'"


@pytest.fixture
def listen():
    servers = []

    def start(address, family=socket.AF_UNIX):
        servers.append(server := socket.socket(family))
        if family == socket.AF_UNIX and not str(address).startswith("\0"):
            os.makedirs(os.path.dirname(address) or ".", exist_ok=True)
        server.bind(str(address) if family == socket.AF_UNIX else address)
        server.listen()
        return server.getsockname()

    yield start
    for server in servers:
        server.close()


@pytest.fixture(params=["this kernel", pytest.param("no Landlock", marks=linux_only)])
def shell_with(request, scratch, monkeypatch):
    if request.param == "no Landlock":
        code = write(scratch / "old.py", WITHOUT_LANDLOCK)
        script = f'#!/bin/sh\nexec "{sys.executable}" {code} "{ENCLAVE}" "$@"\n'
        monkeypatch.setattr("support.ENCLAVE", str(write(scratch / "old", script, 0o755)))
    return live_shell


def test_host_sockets_are_unreachable_until_listed(listen, shell_with, scratch, home, workspace):
    paths = [listen(scratch / "run/bus"), listen(home / "a.sock"), listen(workspace / "b.sock")]
    assert all(on_host(connect(path)).returncode == 0 for path in paths)
    with shell_with() as shell:
        assert all(shell(connect(path)).returncode for path in paths)
    with shell_with({"network.unix_sockets": paths[:2]}) as shell:
        assert [shell(connect(path)).returncode for path in paths] == [0, 0, 1]


def test_sockets_bound_later_or_by_a_relative_name_are_unreachable(listen, shell_with, home):
    with chdir(home):
        listen("relative.sock")
        with shell_with(cwd=home / "src/shop") as shell:
            assert shell(connect(f"{home}/relative.sock")).returncode
            later = listen(home / "later.sock")
            wait_for(lambda: shell(connect(later)).returncode, "the socket to be masked")


@linux_only
def test_a_socket_in_a_folder_that_a_grant_reveals_is_unreachable(listen, shell_with, home):
    path = listen(home / "vm/control.sock")
    with shell_with({"filesystem.home": "hidden"}) as shell:
        assert enclave("allow", "--write", home / "vm").returncode == 0
        assert shell("touch ~/vm/a && python -V").returncode == 0
        assert shell(connect(path)).returncode


def test_a_listed_agent_is_reachable_while_its_keys_stay_hidden(listen, shell_with, home):
    write(home / ".ssh/id", "made-up")
    agent = listen(home / ".ssh/agent")
    environment = {**os.environ, "SSH_AUTH_SOCK": agent}
    with shell_with({"network.unix_sockets": ["~/.ssh/agent"]}, env=environment) as shell:
        assert shell(connect(agent)).returncode == 0
        assert shell("printf %s $SSH_AUTH_SOCK").stdout == agent
        assert shell("cat ~/.ssh/id").returncode
    with shell_with(env=environment) as shell:
        assert shell(connect(agent)).returncode and shell("echo $SSH_AUTH_SOCK").stdout == "\n"


def test_the_sandbox_can_use_sockets_of_its_own(shell_with):
    code = (
        "import os, socket, time; p = os.environ['TMPDIR'] + '/s'; s = socket.socket(1); s.bind(p);"
        "s.listen(); time.sleep(0.3); socket.socket(1).connect(p)"
    )
    with shell_with() as shell:
        assert shell(f'python -c "{code}"').returncode == 0


@linux_only
def test_abstract_sockets_are_unreachable(listen):
    from enclave_tui.sandbox.linux import landlock

    name = f"\0enclave-test-{os.getpid()}"
    listen(name)
    assert on_host(connect(name)).returncode == 0
    assert sandboxed(connect(name), {"network.mode": "none"}).returncode == 1
    if landlock.abi() >= landlock.ABSTRACT_SOCKETS:
        assert sandboxed(connect(name), {"network.mode": "open"}).returncode == 1


def test_network_none_reaches_nothing_but_unboxexec(listen):
    script = connect(listen(("127.0.0.1", 0), socket.AF_INET), "AF_INET")
    assert sandboxed(script, {"network.mode": "open"}).returncode == 0
    settings = {"network.mode": "none", "unboxexec_allowed_commands": ["true"]}
    assert sandboxed(script, settings).returncode == 1
    assert sandboxed("enclave unboxexec -- true", settings).returncode == 0


@linux_only
def test_a_resolv_conf_that_links_into_run_is_readable(scratch):
    # An outer sandbox stands in for a machine with systemd-resolved.
    etc = write(scratch / "etc/passwd").parent
    (etc / "resolv.conf").symlink_to("../run/resolve/stub.conf")
    stub = write(scratch / "stub.conf", "nameserver 127.0.0.53\n")
    outer = ["bwrap", "--dev-bind", "/", "/", "--bind", etc, "/etc", "--tmpfs", "/run"]
    outer += ["--dir", "/run/other", "--bind", stub, "/run/resolve/stub.conf"]
    result = subprocess.run(
        [*outer, ENCLAVE, "run", "sh", "-c", "cat /etc/resolv.conf; ls /run"],
        capture_output=True,
        text=True,
    )
    assert result.stdout == "nameserver 127.0.0.53\nresolve\n", result.stderr


def test_the_control_folder_and_other_runs_are_hidden(scratch):
    with live_shell() as other:
        theirs = other("printf %s $ENCLAVE_UNBOXEXEC_SOCK").stdout
        (control,) = (scratch / "run/enclave").glob("*.run")
        assert on_host(connect(theirs)).returncode == 0
        wide = {
            "network.unix_sockets": [scratch / "run", "/tmp"],
            "filesystem.allow_read": [scratch],
        }
        for settings in (None, wide):
            assert sandboxed(connect(theirs), settings).returncode == 1
            assert sandboxed(connect(str(control)), settings).returncode == 1


@linux_only
def test_without_landlock_an_abstract_x11_socket_stops_an_open_network(scratch):
    # In a network namespace of its own, so that no other test sees this display.
    write(scratch / "old.py", WITHOUT_LANDLOCK)
    script = f"""
import socket, subprocess, sys
display = socket.socket(socket.AF_UNIX); display.bind("\\0/tmp/.X11-unix/X77"); display.listen()
wide = "--set=network.mode=open"
for more in ([wide], [], [wide, '--set=network.unix_sockets=["/tmp/.X11-unix"]']):
    print(subprocess.call([sys.executable, "{scratch}/old.py", "{ENCLAVE}", "run", *more, "true"]))
"""
    need_unshare()
    argv = ["unshare", "--map-current-user", "--net", sys.executable, "-c", script]
    result = subprocess.run(argv, capture_output=True, text=True)
    assert result.stdout.split() == ["125", "0", "0"] and "X77" in result.stderr
