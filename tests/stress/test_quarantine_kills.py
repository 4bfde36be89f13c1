"""Setting files aside and putting them back, with a kill or a full disk at every step."""

import itertools
import os
import time

import pytest
from fault_support import interrupted
from support import on_host, repository, write

from enclave_tui.policy.build import build_policy
from enclave_tui.quarantine.entries import DISARMED
from enclave_tui.quarantine.inspector import recover
from enclave_tui.quarantine.scope import LiveRuns, scope_of
from enclave_tui.quarantine.store import Store
from enclave_tui.settings.scopes import Selection, load_settings

pytestmark = pytest.mark.parametrize("fault", ["kill", "full"])
PLANTED = {".mcp.json": "planted server\n", "inner/.git/hooks/pre-commit": "planted hook\n"}
CONFIG, OWN, MONITOR = "inner/.git/config", "[user]\n\tname = Ann\n", "fsmonitor = planted"


@pytest.fixture
def abandoned(home, monkeypatch):
    """Makes a new workspace, as a run left it that planted files and was killed."""
    monkeypatch.setattr(os, "fsync", lambda _: None)
    numbers = itertools.count()

    def make():
        folder = repository(home / f"shop-{next(numbers)}")
        time.sleep(0.03)
        policy = build_policy(load_settings(Selection(str(folder))))
        os.close(LiveRuns(Store(str(folder))).add(scope_of(policy, "abc123")))
        on_host("git init -q --template= inner", cwd=folder)
        for name, text in PLANTED.items():
            write(folder / name, text, 0o755)
        write(folder / CONFIG, f"{OWN}[core]\n\t{MONITOR}\n")
        return folder

    return make


def kept(folder):
    """All that is in the quarantine, or renamed where it was."""
    held = [item.content.data.decode() for item in Store(str(folder)).items()]
    return "".join(held + [path.read_text() for path in folder.rglob(f"*{DISARMED}")])


def config_of(folder):
    return (folder / CONFIG).read_text() if (folder / CONFIG).exists() else ""


def test_the_next_check_leaves_nothing_planted_and_loses_nothing(abandoned, fault):
    for at in itertools.count():
        folder = abandoned()
        was_stopped = interrupted(lambda f=folder: recover(str(f)), at, fault)
        # With no room, a check goes on by renaming.
        was_stopped |= any(folder.rglob(f"*{DISARMED}"))
        recover(str(folder))
        assert not any((folder / name).exists() for name in PLANTED), at
        assert MONITOR not in config_of(folder), at
        assert all(text in kept(folder) for text in (*PLANTED.values(), MONITOR)), at
        assert "name = Ann" in config_of(folder) + kept(folder), at
        if not was_stopped:
            break
    assert at > 3


def test_a_second_restore_finishes_and_keeps_what_was_in_the_way(abandoned, fault):
    def restore(store):
        for item in store.items():
            if item.content.data != b"mine\n":
                store.restore(item)

    for at in itertools.count():
        store = Store(str(folder := abandoned()))
        recover(str(folder))
        write(folder / ".mcp.json", "mine\n")
        # A config is changed by one write within a page, which no kill can tear.
        was_stopped = interrupted(lambda s=store: restore(s), at, fault, tears=False)
        # As after a killed git, its lock is for the user to remove.
        if fault == "kill":
            (folder / f"{CONFIG}.lock").unlink(missing_ok=True)
        restore(store)
        assert {name: (folder / name).read_text() for name in PLANTED} == PLANTED, at
        assert config_of(folder).count(MONITOR) == config_of(folder).count("name = Ann") == 1, at
        assert on_host("git config core.fsmonitor", cwd=folder / "inner").stdout == "planted\n", at
        assert [item.content.data for item in store.items()] == [b"mine\n"], at
        if not was_stopped:
            break
    assert at > 8
