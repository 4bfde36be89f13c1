"""A stored search gives what a new one would, and reads only the folders that changed."""

import os
import random
import shutil

import pytest
from support import write

from enclave_tui.base import folder_search, parallel
from enclave_tui.policy.build import build_policy
from enclave_tui.settings.settings import Layer, Settings


@pytest.fixture
def find(workspace, monkeypatch):
    monkeypatch.setattr(folder_search, "_WORTH_STORING", 0)

    def find():
        read = []

        def visit(folder, names, subfolders):
            read.append(folder)
            return [name for name in names if name == "key"], subfolders

        return folder_search.search(str(workspace), "keys", visit).paths, read

    return find


def test_only_a_changed_folder_is_read_again(workspace, find, monkeypatch):
    monkeypatch.setattr(folder_search, "_SETTLED_NANOSECONDS", -(10**9))
    old = write(workspace / "a/b/key")
    assert len(find()[1]) == 3 and find() == ([str(old)], [])
    (workspace / "a/b").rename(workspace / "a/c")
    assert find()[0] == [str(workspace / "a/c/key")]


@pytest.mark.parametrize("workers", [1, 3])
def test_it_agrees_with_the_disk_after_any_change(workspace, scratch, find, monkeypatch, workers):
    monkeypatch.setattr(parallel, "workers_for", lambda files: workers)
    chance = random.Random(1)
    for turn in range(150):
        place = workspace.joinpath(*chance.choices("abc", k=chance.randint(1, 3)))
        action = chance.choice(["add", "add", "remove", "link"])
        if place.resolve() != place:
            continue
        if action == "add":
            write(place / "key")
        elif action == "remove":
            shutil.rmtree(place, ignore_errors=True)
        elif place.exists():
            place.symlink_to(place.rename(scratch / str(turn)))
        assert find()[0] == sorted(map(str, workspace.rglob("key")))


def test_a_damaged_store_is_ignored(workspace, home, find):
    key = write(workspace / "a/key")
    find()
    (store,) = (home / ".local/state/enclave/searches").iterdir()
    store.write_bytes(store.read_bytes()[:20])
    assert find()[0] == [str(key)]


def test_a_launch_checks_each_folder_once_for_repositories_and_globs(workspace, monkeypatch):
    monkeypatch.setattr(folder_search, "_WORTH_STORING", 0)
    monkeypatch.setattr(folder_search, "_SETTLED_NANOSECONDS", -(10**9))
    write(workspace / "a/plain/file")
    secret, config = write(workspace / "b/.env"), write(workspace / "c/.git/config")
    settings = Settings(
        str(workspace), [Layer("flags", "", {"filesystem.deny_read": ("**/.env",)})]
    )
    build_policy(settings)
    checked, lstat = [], os.lstat
    monkeypatch.setattr(
        os, "lstat", lambda path, **more: checked.append(path) or lstat(path, **more)
    )
    policy = build_policy(settings)
    assert checked.count(str(workspace / "a/plain")) == 1
    assert str(secret) in {rule.path for rule in policy.reads if not rule.allow}
    assert not policy.writes.deciding(str(config)).allow
