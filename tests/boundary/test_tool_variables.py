"""Variables that locate or configure tools, and what a listed socket brings."""

import shutil
import subprocess

import pytest
from support import on_host, repository, sandboxed, wait_for, write


def inside(settings=None, **host):
    return dict(e.split("=", 1) for e in sandboxed("env", settings, env=host).stdout.splitlines())


def test_paths_and_flags_are_passed_and_their_folders_shown(home):
    library = write(home / "lib/libx.so", "library")
    host = dict.fromkeys(("NIX_LD_LIBRARY_PATH", "LIBRARY_PATH", "TZDIR"), str(library.parent))
    host |= {"CFLAGS": "-O2 -I/opt/tokenizers -DLEVEL=3", "GOFLAGS": "-mod=mod"}
    assert host.items() <= inside(**host).items()
    assert sandboxed(f"cat {library}", env=host).stdout == "library"
    assert sandboxed(f"cat {library}", env={"LIBRARY_PATH": str(home)}).stdout == ""


def test_registries_are_passed_without_their_logins():
    variables = inside(
        PIP_INDEX_URL="https://ann:made-up@pypi.example/simple",
        GOPROXY="https://ann:made-up@go.example,direct",
        CARGO_REGISTRIES_CORP_INDEX="sparse+https://crates.example/",
        CARGO_REGISTRIES_CORP_TOKEN="made-up",
        CFLAGS="-DAPI_KEY=made-up",
        GOFLAGS="-ldflags=-X=main.token=made-up",
    )
    assert variables["PIP_INDEX_URL"] == "https://pypi.example/simple"
    assert variables["GOPROXY"] == "https://go.example,direct"
    assert variables["CARGO_REGISTRIES_CORP_INDEX"] == "sparse+https://crates.example/"
    assert "made-up" not in str(variables)


def test_a_listed_socket_brings_its_variable(scratch):
    host = {"DOCKER_HOST": f"unix://{write(scratch / 'sockets/d.sock')}"}
    assert "DOCKER_HOST" not in inside(**host)
    variables = inside(
        {"network.unix_sockets": [scratch / "sockets", write(scratch / "run/bus")]}, **host
    )
    assert variables["DOCKER_HOST"] == host["DOCKER_HOST"]
    assert variables["DBUS_SESSION_BUS_ADDRESS"] == f"unix:path={scratch}/run/bus"


@pytest.mark.skipif(not shutil.which("ssh-agent"), reason="needs OpenSSH")
def test_a_listed_key_agent_signs_commits_and_the_key_stays_hidden(home, workspace, monkeypatch):
    repository(workspace)
    monkeypatch.setenv("SSH_AUTH_SOCK", str(socket := home / "agent.sock"))
    with subprocess.Popen(["ssh-agent", "-Da", socket], stdout=subprocess.DEVNULL) as agent:
        try:
            wait_for(socket.exists)
            on_host(
                "mkdir ~/.ssh && ssh-keygen -qt ed25519 -N '' -f ~/.ssh/k && ssh-add ~/.ssh/k && "
                "ln -s k ~/.ssh/link.pub && git config --global gpg.format ssh && "
                "git config --global user.signingkey ~/.ssh/k.pub",
                check=True,
            )
            commit, listed = "git commit -qS --allow-empty -m s", {"network.unix_sockets": [socket]}
            assert sandboxed(commit).returncode
            result = sandboxed(f"cat ~/.ssh/k ~/.ssh/link.pub; {commit}", listed)
            assert (result.returncode, result.stdout) == (0, ""), result.stderr
            assert sandboxed(commit, listed | {"filesystem.deny_read": ["~/.ssh"]}).returncode
        finally:
            agent.kill()
