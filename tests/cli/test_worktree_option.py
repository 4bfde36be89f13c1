"""From a project's own folder, the commands reach and name its worktrees."""

from pathlib import Path

import pytest
from support import enclave, live_shell, repository, sandboxed, write

from enclave_tui.integrations.worktrees.worktree import folder_of


@pytest.fixture
def fix(workspace):
    """The folder of a worktree whose run has deleted README."""
    write(workspace / "src/cart.py", "one\n")
    repository(workspace)
    assert enclave("run", "--worktree", "fix", "--", "rm", "README").returncode == 0
    return Path(folder_of(str(workspace), "fix"))


def test_each_command_acts_in_the_named_worktree(fix, workspace):
    assert "Add `--worktree fix`." in enclave("undo", "--yes").stderr
    assert "deleted   README" in enclave("changes", "--worktree", "fix").stdout
    assert "the run of rm README" in enclave("checkpoint", "--list", "--worktree", "fix").stdout
    assert "rm README" in enclave("log", "--worktree", "fix").stdout
    assert "Nothing is set aside" in enclave("quarantine", "--worktree", "fix").stderr
    done = enclave("undo", "--worktree", "fix", "--yes", "README", cwd=workspace / "src")
    assert (fix / "README").exists()
    back = done.stdout.rpartition("back: enclave ")[2].split()
    assert enclave(*back, "--yes").returncode == 0
    assert not (fix / "README").exists() and (workspace / "README").exists()
    wrong = enclave("undo", "--worktree", "fox")
    assert wrong.returncode and "no worktree 'fox'. It has fix." in wrong.stderr


def test_the_main_checkout_says_when_the_latest_run_was_elsewhere(fix):
    sandboxed("touch ours")
    assert "--worktree" not in enclave("changes").stderr
    with live_shell(cwd=fix):
        assert "  ~/src/shop [fix]  " in enclave("ps").stdout
    done = enclave("changes")
    assert "ours" in done.stdout and "For the latest run, add `--worktree fix`." in done.stderr
