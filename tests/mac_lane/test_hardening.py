"""What a Mac's sandbox must get, and what it must not: the keychain, git's helper and `ps`."""

import json
import os
import subprocess

import pytest
from support import ENCLAVE, enclave, sandboxed, write


def test_an_agent_with_a_keychain_login_can_take_its_lock():
    script = f"echo > {os.confstr(65538)}mds/mds.lock"
    assert sandboxed(script, {"agents": ["claude"]}).returncode == 0
    assert "Operation not permitted" in sandboxed(script).stderr
    beside = sandboxed(f"echo > {os.confstr(65538)}other", {"agents": ["claude"]})
    assert "Operation not permitted" in beside.stderr


def test_applications_data_is_hidden_in_a_readable_home_until_it_is_allowed(home, monkeypatch):
    readable = {"filesystem.home": "readable"}
    write(home / "Library/Fonts/a", "font")
    assert sandboxed("cat ~/Library/Fonts/a", readable).stdout == "font"
    for name in ("Messages", "Mail", "Group Containers", "Application Support/Chat"):
        script = f"cat '{write(home / 'Library' / name / 'db', 'made up')}'"
        assert "Operation not permitted" in sandboxed(script, readable).stderr
    assert enclave("allow", "--always", "--read", f"~/Library/{name}").returncode == 0
    assert sandboxed(script, readable).stdout == "made up"
    node = home / "Library/Application Support/fnm/node-versions/v22/installation/bin/node"
    write(node, "#!/bin/sh\necho v22\n", 0o755)
    monkeypatch.setenv("PATH", f"{node.parent}:{os.environ['PATH']}")
    assert sandboxed("node", readable).stdout == "v22\n"


def test_git_keeps_the_proxys_password_from_the_users_helper(home, workspace):
    helper = write(workspace / "helper", f"#!/bin/sh\ncat >> {workspace}/told\n", 0o755)
    write(workspace / "approve", 'echo "url=$1" | git credential approve')
    write(workspace / "config", f"[credential]\nhelper = {helper}\n")
    start = f"export GIT_CONFIG_GLOBAL={workspace}/config; sh approve"
    sandboxed(f"{start} https://ann:made-up@example.com; {start} $HTTPS_PROXY")
    told = (workspace / "told").read_text()
    assert "password=made-up" in told and "username=enclave" not in told
    sandboxed(f"unset GIT_CONFIG_PARAMETERS; {start} $HTTPS_PROXY")
    assert "username=enclave" in (workspace / "told").read_text()


@pytest.mark.parametrize(
    ("denial", "words"),
    [
        ("bash(41) deny(1) process-exec* /bin/ps\n{tag}", "start /bin/ps (setuid programs)"),
        ("sandbox-exec(42) deny(1) forbidden-sandbox-reinit", "swift build --disable-sandbox"),
    ],
)
def test_the_feed_says_why_a_program_cant_start(denial, words):
    script = "basename $(dirname $TMPDIR); read _; exit 1"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [ENCLAVE, "run", "--trace", "sh", "-c", script], text=True, **pipes
    ) as run:
        message = denial.format(tag=f"enclave-{run.stdout.readline().strip()}")
        with open("/.lane/log", "a") as log:
            print(json.dumps({"eventMessage": f"Sandbox: {message}"}), file=log)
        assert words in run.communicate("\n")[1]
