"""On a Mac, our `git` carries settings and hooks, and refuses what would apply in part."""

# ruff: noqa: F401, F811
import pytest
from boundary.test_monorepo import test_a_package_commits_and_nothing_else_is_shown_or_deleted, top
from git_shim.test_whole_or_nothing import (
    repo,
    test_a_branch_is_not_renamed_under_another_checkout,
    test_a_hooks_git_is_checked_too,
    test_a_second_init_keeps_file_modes,
    test_a_submodule_is_never_half_removed,
    test_a_switch_is_refused_and_the_rest_works_beside_an_edit,
    test_a_worktree_is_never_half_removed,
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
from support import on_host, repository, sandboxed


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


SERVER = """mkdir .r; echo .r >> .git/info/exclude; git init -q --bare -b main .r/origin
    git remote add origin $PWD/.r/origin; git commit -qm two --allow-empty; git push -qu origin main
    git push -q origin main:topic; git clone -q .r/origin .r/lib"""
SUBMODULE = "git submodule add -q $PWD/.r/lib lib; git commit -qm lib; git push -q"
NEWER = f"{SUBMODULE}; git -C .r/lib commit -qm newer --allow-empty"
BUMPED = f"""{NEWER}; git clone -q --recurse-submodules .r/origin .r/other
    (cd .r/other; git submodule -q update --remote; git commit -qam bump; git push -q)
    git config submodule.recurse true"""
HOOK = "printf '#!/bin/sh\\n%s' '{}' > .git/hooks/pre-push; chmod +x .git/hooks/pre-push"
STATE = """git status -s; git config -l --local | grep -v url; git -C .r/lib config -l --local |
    grep -v url; git -C .r/lib fsck; git log --format=%s; git -C lib log --format=%s"""
PUSH = "git push -qu origin main:new"


@pytest.mark.parametrize(
    ("setup", "script"),
    [
        (HOOK.format("git -C .r/lib config user.email bot@example.com"), PUSH),
        (HOOK.format("cd .r/lib; echo new > n; git add n"), PUSH),
        (HOOK.format("git init -q $(mktemp -d); git config a.b"), f"git -c a.b=c {PUSH[4:]}"),
        (HOOK.format("echo refused; false"), f"! {PUSH}"),
        (BUMPED, "git pull -q --rebase > /dev/null"),
        (BUMPED, "git pull -q --no-rebase > /dev/null"),
        (NEWER, "git submodule -q update --remote"),
        (f"{NEWER}; git config submodule.lib.update none", "git submodule -q update --remote 2>&-"),
        (f"{NEWER}; git -C lib remote rename origin up", "git submodule -q update --remote"),
        (f"{NEWER}; git config submodule.lib.branch .", "git submodule -q update --remote"),
        (f"{NEWER}; git config submodule.lib.active false", "git submodule -q update --remote"),
        (SUBMODULE, "! git submodule update lib typo"),
        ("true", "git checkout -q topic --"),
        ("git fetch -q --depth 1", "git fetch -q --unshallow --set-upstream origin main"),
    ],
)
def test_a_command_ends_as_it_does_on_the_host(workspace, home, setup, script):
    control, _ = repository(home / "control"), repository(workspace)
    host("git config --global protocol.file.allow always")
    for folder in (control, workspace):
        host(f"cd {folder}; {SERVER}; {setup}")
    assert succeeds(script).stdout == host(f"cd {control}; {script}")
    assert on_host(STATE).stdout == on_host(STATE, cwd=control).stdout


def test_an_option_outranks_a_setting_that_waits_for_a_card(repo):
    script = "git config core.editor vi; git -c core.editor=true config core.editor"
    assert succeeds(script).stdout == "true\n"


def test_a_submodules_url_is_never_half_changed(with_submodule):
    before = host("cat .gitmodules .git/config")
    assert "changed nothing" in sandboxed("git submodule set-url lib /new").stderr
    assert host("cat .gitmodules .git/config") == before
