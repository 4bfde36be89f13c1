"""A run watches the folders that are in its workspace, and none that have left it."""

import shutil
from pathlib import Path

import pytest
from support import linux_only, live_shell, wait_for, write


def watches(pid):
    own = sum(
        each.read_text().count("inotify wd:") for each in Path(f"/proc/{pid}").glob("fdinfo/*")
    )
    return own + sum(map(watches, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def count(shell):
    try:
        return watches(shell.process.pid)
    except (FileNotFoundError, ProcessLookupError):
        return count(shell)  # A descriptor was closed while we read.


@linux_only
@pytest.mark.parametrize("how", ["removed", "moved away"])
def test_watches_go_with_their_folders(workspace, scratch, how):
    for number in range(300):
        write(workspace / f"tree/{number}/file")
    with live_shell({"filesystem.deny_read": ["**/.env"]}) as shell:
        # One watch each for the pattern, and one for the checkpoints.
        wait_for(lambda: count(shell) >= 600, "the watches")
        if how == "removed":
            shutil.rmtree(workspace / "tree")
        else:
            (workspace / "tree").rename(scratch / "tree")
            write(workspace / "tree/7/file")
        wait_for(lambda: count(shell) < 150, "the end of the watches")
        write(workspace / "tree/7/.env", "made-up")
        wait_for(lambda: "made-up" not in shell("cat tree/7/.env").stdout, "the guard")
