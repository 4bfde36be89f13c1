"""Random trees are damaged and undone, also with a kill or a full disk at every step."""

import itertools
import os
import random
import shutil
import sys

import pytest
from damage_support import damage
from fault_support import interrupted

from enclave_tui.checkpoints import objects, retention


@pytest.mark.parametrize("seed", range(25))
def test_every_checkpoint_comes_back_whole(project, seed):
    rng = random.Random(seed)
    damage(rng, project.folder, 40)
    states = {"": project.state()}
    with project.run() as step:
        for _ in range(2):
            damage(rng, project.folder, 12)
            states[step().id] = project.state()
        damage(rng, project.folder, 12)
    for name in rng.sample(sorted(states), 3):
        plan, outcome = project.undo(to=name)
        assert project.state() == states[name] and not plan.left and not outcome.failed


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
@pytest.mark.parametrize("seed", range(10))
def test_watching_sees_all_that_a_full_scan_does(project, seed):
    from enclave_tui.checkpoints.watcher import Watcher

    rng, store = random.Random(seed), project.store()
    watcher = Watcher(on_arrival=lambda names, has_folders: None)
    store.scanner.on_folder = watcher.watch
    for _ in range(12):
        damage(rng, project.folder, 8)
        taken = store.take("manual", "", dirty=watcher.take_dirty())
        assert taken.root == project.history.now()
    os.close(watcher.descriptor)


def each_fault(project, home, work, fault, monkeypatch):
    """Yields after the fault at each step in turn, always starting from the same files."""
    monkeypatch.setattr(os, "fsync", lambda _: None)
    saved = home.with_name("saved")
    shutil.copytree(home, saved, symlinks=True)
    for at in itertools.count():
        if not interrupted(work, at, fault):
            assert at > 5
            return
        yield
        shutil.rmtree(home)
        shutil.copytree(saved, home, symlinks=True)


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_an_interrupted_undo_can_be_finished(project, home, fault, monkeypatch):
    project.sh("mkdir -p d/e; echo 0 > d/e/f; echo 0 > g; echo 0 > h; ln -s g i; chmod 750 d")
    before = project.state()
    with project.run():
        project.sh("rm -r d g i; echo 1 > d; mkdir g; echo 1 > g/x; echo 1 > h")
    project.sh("echo mine > mine")
    before["mine"] = project.state()["mine"]
    for _ in each_fault(project, home, project.undo, fault, monkeypatch):
        project.undo()
        assert project.state() == before


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_an_interrupted_checkpoint_or_clean_up_loses_nothing(project, home, fault, monkeypatch):
    monkeypatch.setattr(objects, "PACK_BYTES", 600)
    monkeypatch.setattr(retention, "MAX_CHECKPOINTS", 3)
    project.sh("echo 0 > a; head -c 1100000 /dev/zero > large")
    before = project.state()
    with project.run() as step:
        for number in (1, 2):
            project.sh(f"echo {number} > a; echo {number} >> large; echo {number} > {number}")
            step()
    project.sh("echo 3 > a; echo 3 >> large")
    latest = project.state()

    def work():
        project.history.take()
        retention.expire(project.store())

    for _ in each_fault(project, home, work, fault, monkeypatch):
        taken, _ = project.history.take()
        project.undo("", "a", "large", to="1")
        assert project.state() == before
        project.undo(to=taken.id)
        assert project.state() == latest
