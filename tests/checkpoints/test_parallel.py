"""A large tree is looked at and stored by several processes, with the result that one would get."""

import errno
import os
import random

import pytest
from damage_support import damage
from support import write

from enclave_tui.base import parallel, walk
from enclave_tui.checkpoints import objects


@pytest.fixture(autouse=True)
def three_workers(monkeypatch):
    monkeypatch.setattr(parallel, "workers_for", lambda files: 3)
    monkeypatch.setattr(objects, "PACK_BYTES", 1000)
    monkeypatch.setattr(os, "fsync", lambda _: None)


def fill(project):
    for number in range(120):
        write(project.folder / f"{number // 40}/{number // 10}/{number}", f"{number} " * 100)


@pytest.mark.parametrize("seed", range(6))
def test_it_agrees_with_one_process_and_comes_back_whole(project, seed, monkeypatch):
    rng, store, states = random.Random(seed), project.store(), {}
    fill(project)
    for _ in range(5):
        damage(rng, project.folder, 25)
        taken = store.take("manual", "")
        states[taken.id] = project.state()
        with monkeypatch.context() as alone:
            alone.setattr(parallel, "workers_for", lambda files: 1)
            assert taken.root == project.history.now()
    for name, state in states.items():
        project.undo(to=name)
        assert project.state() == state


def test_each_file_is_looked_at_once_and_by_one_worker(project, scratch, monkeypatch):
    fill(project)
    store, stamps_in = project.store(), walk.stamps_in
    store.take("manual", "")

    def noting(folder, names):
        with open(scratch / f"seen-{os.getpid()}", "a") as seen:
            print(*names, file=seen)
        return stamps_in(folder, names)

    monkeypatch.setattr(walk, "stamps_in", noting)
    for path in project.folder.glob("*/*/*"):
        path.rename(f"{path}.txt")
    store.take("manual", "")
    seen = [each.read_text().count(".txt") for each in scratch.glob("seen-*")]
    assert seen == [40, 40, 40]


@pytest.mark.parametrize("everywhere", [False, True])
def test_a_worker_that_fails_midway_loses_nothing(project, monkeypatch, everywhere):
    fill(project)
    before, ours, write_all, calls = project.state(), os.getpid(), objects.write_all, []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) > 4 and (everywhere or os.getpid() != ours):
            raise OSError(errno.ENOSPC, "full")
        write_all(*arguments)

    store = project.store()
    with monkeypatch.context() as patch:
        patch.setattr(objects, "write_all", failing)
        if everywhere:
            with pytest.raises(OSError):
                store.take("manual", "")
        else:
            store.take("manual", "")
    taken = store.take("manual", "")
    project.sh("rm -r ./*")
    project.undo(to=taken.id)
    assert project.state() == before
