"""Checkpoints on a Mac, where changes are found by scanning."""

# ruff: noqa: F401
from checkpoints.conftest import project
from checkpoints.test_commands import (
    test_a_run_is_listed_and_undone,
    test_a_sandbox_can_neither_see_the_store_nor_use_it,
)
from checkpoints.test_undo import test_ten_kinds_of_damage_are_undone_and_the_undo_too
from services.checkpoints.test_runs import (
    test_a_panel_hears_of_a_mass_deletion_while_the_run_goes_on,
    test_hooked_and_host_commands_are_preceded_by_checkpoints,
)
