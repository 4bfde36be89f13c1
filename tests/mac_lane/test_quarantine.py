"""The quarantine on a Mac, where it polls."""

# ruff: noqa: F401
from quarantine.test_committed import test_a_planted_file_that_is_only_in_a_commit_is_named
from quarantine.test_in_a_run import (
    held,
    put,
    repo,
    succeeds,
    test_a_card_shows_the_change_and_one_answer_puts_it_back,
    test_a_hooks_path_that_the_host_sets_during_the_run,
    test_a_killed_run_still_gets_its_last_check,
)
from quarantine.test_users_files import (
    test_in_a_large_tree_a_quick_command_takes_none_of_the_users_files,
)


def test_a_protected_file_that_arrives_in_a_renamed_folder_is_set_aside():
    succeeds(f"{put('x/settings.json', 'planted')}; mkdir app; mv x app/.claude")
    assert held() == ["app/.claude/settings.json"]
