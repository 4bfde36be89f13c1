"""Many writable folders get the rules that a few do, for work that grows no faster than they."""

import os

from support import write

from enclave_tui.base import parallel
from enclave_tui.policy.build import build_policy
from enclave_tui.settings.settings import Layer, Settings


def policy_with(workspace, count):
    folders = tuple(f"~/many/{number}" for number in range(count))
    return build_policy(
        Settings(str(workspace), [Layer("flags", "", {"filesystem.allow_write": folders})])
    )


def test_several_workers_find_what_one_does(workspace, home, monkeypatch):
    configs = [write(home / f"many/{number}/inner/.git/config") for number in range(7)]
    alone = policy_with(workspace, 7)
    monkeypatch.setattr(parallel, "workers_for", lambda files: 3)
    shared = policy_with(workspace, 7)
    assert list(shared.writes) == list(alone.writes)
    assert not any(shared.writes.deciding(str(config)).allow for config in configs)


def test_a_folder_costs_a_few_look_ups_however_deep_the_home_lies(workspace, home, monkeypatch):
    monkeypatch.setattr(parallel, "workers_for", lambda files: 1)
    for number in range(100):
        write(home / f"many/{number}/file")
    calls, readlink = [], os.readlink
    monkeypatch.setattr(os, "readlink", lambda path: calls.append(path) or readlink(path))
    policy_with(workspace, 100)
    assert 100 <= sum("/many/" in str(path) for path in calls) <= 400
