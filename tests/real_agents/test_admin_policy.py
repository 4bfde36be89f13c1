"""An administrator's policy, in a scratch /etc that only a mount namespace of the test's has."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from agent_support import FINISHED, Copilot, Gemini
from support import ENCLAVE, linux_only, write

pytestmark = [
    pytest.mark.timeout(400),
    linux_only,
    pytest.mark.skipif(os.getuid() != 0, reason="Only root can make files that root owns."),
]
AS_ORDINARY_USER = Path(__file__).parents[2] / "scripts/as_ordinary_user.sh"
DENY = {"type": "command", "bash": "echo denied by the administrator >&2; exit 2"}
POLICIES = {
    Gemini: ("gemini-cli/settings.json", {"tools": {"exclude": ["run_shell_command"]}}),
    Copilot: ("github-copilot/policy.d/a.json", {"version": 1, "hooks": {"preToolUse": [DENY]}}),
}


@pytest.mark.parametrize("kind", POLICIES, ids=["gemini", "copilot"])
def test_it_holds_on_the_host_and_takes_consent_inside(set_up, kind, scratch, workspace, home):
    agent, (name, policy) = set_up(kind), POLICIES[kind]
    write(scratch / "etc" / name, json.dumps(policy), 0o644)
    login = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    write(home / ".gemini/settings.json", json.dumps(login))
    subprocess.run(["chmod", "-R", "a+rX", scratch], check=True)
    owned = [home, os.environ["XDG_RUNTIME_DIR"]]
    subprocess.run(["chown", "-R", "65534:65534", *owned], check=True)

    def run(settings):
        agent.model.play(agent.bash("touch made"))
        ours = [ENCLAVE, "run", *agent.flags(settings), "--", *agent.one_prompt]
        words = ["sh", AS_ORDINARY_USER, "env", "-C", workspace, f"HOME={home}", *ours]
        mount = f"mount -t overlay overlay -o lowerdir={scratch}/etc:/etc /etc"
        script = f"{mount} && exec {shlex.join(map(str, words))}"
        command = ["unshare", "--mount", "sh", "-c", script]
        return subprocess.run(command, input="", capture_output=True, text=True, timeout=120)

    on_host = run({"sandbox.enabled": False, "network.mode": "open"})
    assert FINISHED in on_host.stdout, on_host.stderr
    assert not (workspace / "made").exists()
    refused = run({})
    assert refused.returncode == 125 and "administrator's policy in /etc/" in refused.stderr
    agreed = run({"agents_without_admin_policy": [agent.name]})
    assert "ignores your administrator's policy" in agreed.stderr
    assert (workspace / "made").exists(), agreed.stderr
