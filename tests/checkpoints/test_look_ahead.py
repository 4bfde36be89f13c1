"""A launch looks at the tree while it prepares, and its checkpoint still has what came after."""

import os
import time

import pytest
from support import enclave, repository, sandboxed, write

from enclave_tui.base import walk
from enclave_tui.checkpoints import store as stores


@pytest.fixture
def ahead(project, monkeypatch):
    """A store that has looked ahead, at ten folders of which one has an edit."""
    monkeypatch.setattr(stores, "_LOOK_AHEAD_SECONDS", 60)
    for number in range(10):
        write(project.folder / f"top/{number}/file-{number}", "old")
    time.sleep(0.05)
    with project.run():
        pass
    write(project.folder / "top/1/file-1", "new")
    store = project.store()
    store.look_ahead()
    return store


def test_only_the_folders_that_changed_are_read_again(project, ahead, monkeypatch):
    write(project.folder / "top/2/made-by-the-launch")
    os.unlink(project.folder / "top/3/file-3")
    seen, stamps_in = set(), walk.stamps_in
    monkeypatch.setattr(
        walk, "stamps_in", lambda at, names: seen.update(names) or stamps_in(at, names)
    )
    root = ahead.take("start", "").root
    assert {name for name in seen if name.startswith("file")} == {"file-1", "file-2"}
    assert root == project.history.now()


@pytest.mark.parametrize("why", ["late", "second"])
def test_an_old_look_counts_for_nothing(project, ahead, monkeypatch, why):
    if why == "late":
        monkeypatch.setattr(stores, "_LOOK_AHEAD_SECONDS", 0)
    else:
        ahead.take("start", "")
    write(project.folder / "top/4/file-4", "edited in place")
    assert ahead.take("manual", "").root == project.history.now()


def test_what_a_launch_creates_is_no_change_of_the_run(workspace):
    repository(workspace)
    sandboxed("true")
    placeholder = workspace / ".git/config.worktree"
    placeholder.unlink()
    assert enclave("checkpoint").returncode == 0
    sandboxed("echo 1 > made")
    changes = enclave("changes").stdout
    assert placeholder.exists() and "made" in changes and "config.worktree" not in changes
