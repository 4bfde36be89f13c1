"""On a Mac, our `git` carries settings and hooks, and refuses what would apply in part."""

# ruff: noqa: F401, F811
from boundary.test_monorepo import test_a_package_commits_and_nothing_else_is_shown_or_deleted, top
from git_shim.test_whole_or_nothing import (
    repo,
    test_a_hooks_git_is_checked_too,
    test_a_submodule_is_never_half_removed,
    test_a_switch_is_refused_and_the_rest_works_beside_an_edit,
    with_submodule,
)
from quarantine.test_carrying import (
    test_a_days_settings_end_up_as_on_the_host,
    test_a_worktree_and_a_submodule_carry_their_settings,
    test_another_setting_holds_inside_and_reaches_the_host_by_a_card,
    test_submodules_can_be_initialised,
    test_the_hosts_edits_are_kept_and_seen_inside,
)
from quarantine.test_in_a_run import held, host, succeeds
from support import sandboxed


def test_a_hook_that_is_put_where_git_says_runs_inside_and_waits_for_a_card(repo):
    script = """hook=$(git rev-parse --git-path hooks)/pre-commit
        printf '#!/bin/sh\\necho hooked\\n' > $hook; chmod +x $hook"""
    commit = "git commit -q --allow-empty -m x 2>&1"
    assert succeeds(f"{script}; {commit}").stdout == "hooked\n"
    assert host(commit) == "" and held() == [".git/hooks/pre-commit"]


def test_a_checkout_that_would_reach_into_a_submodule_changes_nothing(with_submodule):
    for command in ("git switch old", "git reset --hard"):
        assert "write lib/.git" in sandboxed(command).stderr
    assert host("git status -sb") == "## main\n"
    succeeds("git switch -q --no-recurse-submodules old; git submodule update -q")
    assert host("git status -sb") == "## old\n"


def test_an_update_fetches_for_the_submodules_that_are_there_and_clones_the_rest(with_submodule):
    host(
        """git -c protocol.file.allow=always submodule add -q ./ new; git commit -qm new
        git submodule deinit -q new; rm -rf .git/modules/new
        git update-index --cacheinfo 160000,$(git rev-parse @),lib; git commit -qm later"""
    )
    update = "git -c protocol.file.allow=always submodule update --init -j 2"
    succeeds(f"GIT_INDEX_FILE=$PWD/.git/index {update}; {update} --recursive new")
    assert host("git status -s; git -C lib log -1 --format=%s; ls new") == "new\nREADME\nlib\n"
