"""Checkpoints on a Mac, where changes are found by scanning."""

# ruff: noqa: F401
import os

from checkpoints.conftest import project
from checkpoints.test_commands import (
    test_a_run_is_listed_and_undone,
    test_a_sandbox_can_neither_see_the_store_nor_use_it,
)
from checkpoints.test_undo import test_ten_kinds_of_damage_are_undone_and_the_undo_too
from restart_support import in_terminal, install_agent, started, succeeds
from services.checkpoints.test_runs import (
    test_a_panel_hears_of_a_mass_deletion_while_the_run_goes_on,
    test_hooked_and_host_commands_are_preceded_by_checkpoints,
)
from support import enclave


def test_a_restarted_run_counts_and_undoes_from_its_first_start(home, monkeypatch):
    install_agent(monkeypatch)
    with in_terminal("gemini") as terminal:
        started(terminal)
        assert succeeds(terminal, "touch early")
        assert enclave("allow", "--write", home / "more").returncode == 0
        started(terminal)
        assert succeeds(terminal, "touch late")
        terminal.type("\x04")
        terminal.expect("enclave: 2 changes")
        assert terminal.status() == 0
    assert enclave("changes").stdout.split() == ["added", "early", "added", "late"]
    assert enclave("undo", "--yes").returncode == 0 and os.listdir() == ["bin"]
