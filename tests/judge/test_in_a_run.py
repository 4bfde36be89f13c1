"""The judge as a real run uses it."""

import json
import os
import subprocess

import pytest
from judge_support import KEY, error, openai, said
from support import background, enclave, flags, follower, linux_only, sandboxed, wait_for, write

AUTO = {"guard.mode": "auto"}


@pytest.mark.parametrize(
    "wanted",
    [{"env.pass": ["ANTHROPIC_*"]}, {"agents": ["claude"]}, {"sandbox.enabled": False}],
    ids=["env.pass", "agent", "host"],
)
def test_the_command_never_gets_the_key(monkeypatch, wanted):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    script = 'env; cat "$ENCLAVE_CONFIG"; enclave unboxexec -- env; echo done'
    settings = wanted | {"unboxexec_allowed_commands": ["env$"]}
    # An agent has a placeholder, so only the host command shows the key.
    assert sandboxed(script, settings).stdout.count(KEY) == (1 if "agents" in wanted else 2)
    kept = sandboxed(script, settings | {"judge.api_key_env": "ANTHROPIC_API_KEY"})
    assert kept.stdout.endswith("done\n") and KEY not in kept.stdout + kept.stderr
    assert ("is the judge's key" in kept.stderr) == ("sandbox.enabled" not in wanted)


@linux_only
def test_no_process_that_the_sandbox_can_see_holds_the_key(keyed):
    seen = sandboxed("cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline", keyed).stdout
    assert "ENCLAVE_SANDBOX=1" in seen and KEY not in seen


@linux_only
def test_rulings_decide_and_no_log_holds_the_key(server, keyed, workspace, home):
    def rule(body):
        request = body["messages"][1]["content"]
        if "touch failing" in request:
            return error(403, f"{KEY} may not")
        return openai(said("allow" if "touch good" in request else "deny", "It makes a file."))

    server.replies = [rule]
    result = sandboxed("touch good; touch bad; touch failing", AUTO | server.settings() | keyed)
    assert [path.name for path in workspace.iterdir()] == ["good"]
    log = enclave("log", "--json").stdout
    assert "It makes a file." in log and "HTTP 403" in log
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert KEY not in result.stderr and KEY.encode() not in stored


@linux_only
@pytest.mark.parametrize("has_judge", [True, False])
def test_doubt_asks_the_user_and_says_why(server, workspace, has_judge):
    server.replies = [openai(said("unsure", "It may clobber a file."))]
    settings = AUTO | (server.settings() if has_judge else {})
    with (
        follower() as next_request,
        background("run", *flags(settings), "--", "sh", "-c", "touch made; true") as run,
    ):
        request = next_request()
        assert ("It may clobber" if has_judge else "No judge is set up") in json.dumps(request)
        enclave("approve", request["id"])
        assert run.wait(30) == 0 and (workspace / "made").exists()


@linux_only
@pytest.mark.parametrize("provider", ["openai", "command"])
def test_the_helper_dies_with_a_killed_run(server, home, provider):
    server.answering.clear()
    program = write(home / "judge", "#!/bin/sh\ntouch ~/asked; sleep 600 & wait\n", 0o755)
    settings = AUTO | server.settings(provider) | {"judge.command": [program], "judge.timeout": 99}
    with background("run", *flags(settings), "--", "sh", "-c", "touch made; true") as run:
        wait_for(lambda: server.received or (home / "asked").exists())
        assert len(os.listdir(f"/proc/{run.pid}/task")) == 1, "the run has no threads"
        argv = ["pgrep", "-P", str(run.pid), "-f", "judge.helper"]
        session = subprocess.check_output(argv, text=True).strip()
        run.kill()

    def states():
        argv = ["ps", "-o", "state=", "-s", session]
        return set(subprocess.run(argv, capture_output=True, text=True).stdout.split())

    wait_for(lambda: states() <= {"Z"}, "the helper and its program to end")
