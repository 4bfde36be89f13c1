"""On a Mac, our `git` carries settings and hooks, and refuses what would apply in part."""

# ruff: noqa: F401, F811
from boundary.test_monorepo import test_a_package_commits_and_nothing_else_is_shown_or_deleted, top
from git_shim.test_whole_or_nothing import (
    repo,
    test_a_hooks_git_is_checked_too,
    test_a_switch_is_refused_and_the_rest_works_beside_an_edit,
)
from quarantine.test_carrying import (
    test_a_days_settings_end_up_as_on_the_host,
    test_a_worktree_and_a_submodule_carry_their_settings,
    test_another_setting_holds_inside_and_reaches_the_host_by_a_card,
    test_submodules_can_be_initialised,
    test_the_hosts_edits_are_kept_and_seen_inside,
)
from quarantine.test_in_a_run import held, host, succeeds


def test_a_hook_that_is_put_where_git_says_runs_inside_and_waits_for_a_card(repo):
    script = """hook=$(git rev-parse --git-path hooks)/pre-commit
        printf '#!/bin/sh\\necho hooked\\n' > $hook; chmod +x $hook"""
    commit = "git commit -q --allow-empty -m x 2>&1"
    assert succeeds(f"{script}; {commit}").stdout == "hooked\n"
    assert host(commit) == "" and held() == [".git/hooks/pre-commit"]
