"""A custom profile that was started under one agent serves the next one too."""

import os

from support import enclave, flags, write

from enclave_tui.panel.profile.analysis import Boundary
from enclave_tui.policy.custom_profile import KEEP_AGENT_STATE
from enclave_tui.settings.scopes import Selection, load_settings

AGENT = "#!/bin/sh\nfor name in .aider .claude; do echo 2>&- > ~/$name/a && echo $name; done\n"


def test_the_starter_keeps_the_state_of_whichever_agent_runs(home, workspace, monkeypatch):
    monkeypatch.setenv("PATH", f"{workspace}:{os.environ['PATH']}")
    write("aider", AGENT, 0o755), (home / ".claude").mkdir()
    profile = Boundary(load_settings(Selection(str(workspace))), ["claude"]).starter()
    kept = enclave("run", *flags({"sandbox_profile": profile}), "aider")
    assert kept.stdout == ".aider\n" and KEEP_AGENT_STATE not in kept.stderr
    without = profile.replace(KEEP_AGENT_STATE, f"; {KEEP_AGENT_STATE}")
    closed = enclave("run", *flags({"sandbox_profile": without}), "aider")
    assert closed.stdout == ""
    assert "aider's state in ~/.aider" in closed.stderr and KEEP_AGENT_STATE in closed.stderr
