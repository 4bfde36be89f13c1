"""What is left out, and how the store keeps to its limits."""

import os
import shutil
import time
import tracemalloc

import pytest

from enclave_tui.base.errors import EnclaveError
from enclave_tui.checkpoints.store import DAY
from enclave_tui.checkpoints.wording import cautions

MB = 10**6


def left_out(project):
    history = project.history
    return {each.path: each.reason for each in history.left_out(history.take()[0])}


def fill(project, name, megabytes):
    (project.folder / name).write_bytes(os.urandom(int(megabytes * MB)))


def used(project):
    return sum(entry.stat().st_size for entry in os.scandir(project.store().folder))


@pytest.mark.parametrize("index", ["--index-version 2", "--index-version 4", "--split-index"])
def test_only_untracked_folders_that_can_be_rebuilt_are_left_out(project, index):
    project.sh(f"""git init -q; mkdir -p node_modules vendor/node_modules .venv/bin app dist build
        mkdir cache fake data; touch package.json vendor/node_modules/a .venv/pyvenv.cfg
        touch app/pyvenv.cfg app/main.py fake/CACHEDIR.TAG; printf 'dist/\\r\\ndata\\n' > .gitignore
        echo Signature: 8a477f597d28d172789f06886806bc55 > cache/CACHEDIR.TAG
        git add vendor; git commit -qm one; git branch node_modules/x; git update-index {index}""")
    assert sorted(left_out(project)) == [".venv", "cache", "dist", "node_modules"]


def test_excluded_paths_are_left_out_and_left_alone(project):
    project = project.limited(exclude=("data/", "**/*.{log,tmp}"))
    project.sh("mkdir data logs; echo 0 > data/a; echo 0 > logs/a.log")
    assert left_out(project) == {"data": "excluded", "logs/a.log": "excluded"}
    with project.run():
        project.sh("echo 1 > data/a; echo 1 > logs/a.log; echo 1 > b.log")
    project.undo()
    assert project.sh("cat data/a logs/a.log b.log").split() == ["1", "1", "1"]
    with project.run():
        project.sh("rm -r data; echo 2 > b.log")
    assert [each[:2] for each in project.changes()] == [("data", "deleted")]


def test_the_largest_are_left_out_until_there_is_room(project):
    project = project.limited(max_bytes=4 * MB)
    for name, size in {"small": 0.5, "middle": 1.5, "large": 2, "huge": 5}.items():
        fill(project, name, size)
    assert list(left_out(project)) == ["huge", "large"]
    assert "huge (over checkpoints.max_size_mb), large" in project.history.take()[1][0]
    project.sh("rm middle")
    assert list(left_out(project)) == ["huge"] and used(project) < 4 * MB


def test_a_run_cannot_push_out_its_first_checkpoint(project):
    project = project.limited(max_bytes=3 * MB)
    fill(project, "work", 1.2)
    before = project.state()
    with project.run() as step:
        for size in (1.1, 0.9, 0.9, 4, 1.1, 0.9):
            fill(project, "work", size)
            step()
            assert used(project) < 3 * MB
    project.undo()
    assert project.state() == before and used(project) < 3 * MB


def test_a_moved_file_needs_no_room(project):
    project = project.limited(max_bytes=3 * MB)
    fill(project, "work", 2)
    before = project.state()
    with project.run():
        project.sh("mv work moved")
    project.undo()
    assert project.state() == before


def test_what_no_checkpoint_holds_is_overwritten_only_when_named(project):
    project = project.limited(max_bytes=MB)
    project.sh("echo 0 > a")
    with project.run():
        fill(project, "a", 2)
    plan, _ = project.undo()
    assert [each.path for each in plan.left] == ["a"] and not plan.steps
    project.undo("a")
    assert project.sh("cat a") == "0"


def test_old_checkpoints_go(project, monkeypatch):
    for size in (2, 0.9):
        fill(project, "a", size)
        project.history.take()
    project.sh("echo new > a")
    later = time.time() + 15 * DAY
    monkeypatch.setattr(time, "time", lambda: later)
    project.history.take()
    assert [each.id for each in project.history.checkpoints()] == ["3"] and used(project) < 10_000


def test_memory_stays_flat_on_a_large_file(project):
    with open(project.folder / "large", "wb") as file:
        file.truncate(100 * MB)
    tracemalloc.start()
    with project.run():
        project.sh("rm large")
    project.undo()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * MB and (project.folder / "large").stat().st_size == 100 * MB


def test_damaged_contents_never_replace_a_file(project):
    project.sh("head -c 2000000 /dev/urandom > a")
    with project.run():
        project.sh("echo 1 > a")
    project.sh(f"echo x >> $(ls {project.store().folder}/*.large)")
    assert "damaged" in project.undo()[1].failed[0].reason and project.sh("cat a") == "1"


def test_a_newer_store_is_refused(project):
    project.history.take()
    with open(project.store().journal.path, "r+b") as journal:
        journal.write(b"enclave-checkpoints 2")
    with pytest.raises(EnclaveError, match="newer enclave"):
        project.history.take()


def test_permissions_that_a_run_took_away_come_back(project, scratch):
    project.sh("mkdir -p a/b c; echo 0 > a/b/f; echo 0 > c/f; echo 0 > g; chmod 555 c")
    before, mode = project.state(), project.folder.stat().st_mode
    with project.run():
        pass
    # This imports all, which another user might not be allowed to do.
    project.undo()
    if os.getuid() == 0:
        for parent, _, files in os.walk(scratch):
            for name in (".", *files):
                shutil.chown(f"{parent}/{name}", 12345)
        os.seteuid(12345)
    try:
        with project.run():
            for name in ("a/b/f", "c/f", "g"):
                (project.folder / name).write_text("1")
            for name in ("a/b/f", "a/b", "a", "g"):
                (project.folder / name).chmod(0)
            project.folder.chmod(mode ^ 0o020)
        plan, outcome = project.undo()
        assert project.state() == before and not plan.left and not outcome.failed
        assert project.folder.stat().st_mode == mode and "unreadable" in cautions(plan)[0]
        project.undo(to=outcome.before)
        assert (project.folder / "a/b/f").read_text() == "1"
    finally:
        os.seteuid(os.getuid())


def test_what_vanishes_during_a_scan_is_not_called_unreadable(project):
    project.sh("mkdir d; touch a b d/c")
    store = project.store()
    store.on_surveyed = lambda _: project.sh("rm -r a d")
    assert project.history.left_out(store.take("manual", "")) == []
