"""On a Mac too, the boundary holds or the run ends and says why."""

import shutil
from pathlib import Path

from support import live_shell, write


def test_moving_the_workspace_ends_the_run(workspace):
    with live_shell() as shell:
        assert shell("sleep 0.6; touch x").returncode == 0
        workspace.rename(workspace.with_name("moved"))
        assert shell.process.wait(timeout=20) == 125
        assert "The workspace ~/src/shop was moved or removed" in shell.process.stderr.read()


def test_secrets_stay_hidden_when_the_runs_folder_is_cleaned(workspace):
    with live_shell({"filesystem.deny_read": ["**/*.{pem,key}"]}) as shell:
        shutil.rmtree(Path(shell("printf %s $TMPDIR").stdout).parent)
        write(workspace / "a/b.key", "made-up"), write(workspace / "a/b.txt", "open")
        assert shell("cat a/b.key a/b.txt 2>/dev/null").stdout == "open"
