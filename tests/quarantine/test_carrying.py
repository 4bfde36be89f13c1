"""Git's config and hooks can be written inside, and the host obeys only what is harmless."""

import os
import random

import pytest
from quarantine.test_in_a_run import HOOK, MONITOR, held, host, runs_on_the_host, succeeds
from support import enclave, follower, linux_only, live_shell, on_host, repository, wait_for, write

from enclave_tui.quarantine.carried_config import carry_config
from enclave_tui.quarantine.carrying import Pair
from enclave_tui.quarantine.entries import Content
from enclave_tui.quarantine.git_edits import edited, edits_between
from enclave_tui.quarantine.git_settings import settings_in
from enclave_tui.quarantine.stand_ins import StandIn
from enclave_tui.quarantine.store import Store

SUBMODULE = "git -c protocol.file.allow=always submodule"
DAY = """git remote add origin remote.git; git push -qu origin main; git branch -m trunk
git push -q origin trunk:topic; git switch -q topic; git config user.name 'Ann #1'
git remote add old https://example.com/a; git remote rename old new
git remote set-url new https://example.com/b; git remote add gone x; git remote remove gone
git branch -q --track other origin/main; git branch -qD other; git switch -qc fix origin/main
git branch -qu origin/topic; git sparse-checkout set docs; git config user.name"""


@pytest.fixture
def repo(workspace):
    return repository(workspace)


def settings(where="."):
    return sorted(host(f"git -C {where} config --list; git -C {where} branch -a").splitlines())


def test_a_days_settings_end_up_as_on_the_host(workspace, home):
    repo = repository(workspace)
    control = repository(home / "control")
    for folder in (repo, control):
        host(f"git init -q --bare {folder}/remote.git")
    host(f"cd {control}; {DAY}")
    result = succeeds(DAY)
    assert (result.stdout, result.stderr) == ("Ann #1\n", "")
    assert settings() == settings(control) and not held()


@pytest.mark.parametrize(
    "script",
    [
        "git init -q",
        "git remote set-url origin /new /first",
        "git remote set-url --delete origin /first; git remote set-url --add origin /last",
        "git switch -qc 'feat(ui)/x'; git switch -qc topic --track 'feat(ui)/x'",
    ],
)
def test_the_hosts_config_ends_up_as_git_there_would_leave_it(repo, home, script):
    control = repository(home / "control")
    for folder in (repo, control):
        host(f"cd {folder}; git remote add origin /first; git remote set-url --add origin /mirror")
    host(f"cd {control}; {script}")
    succeeds(script)
    urls = "git remote get-url --all origin"
    assert settings() == settings(control) and host(urls) == host(f"cd {control}; {urls}")
    assert not held()


def test_a_worktree_and_a_submodule_carry_their_settings(repo, home):
    library = repository(repo / "library")
    host(f"echo library > .git/info/exclude; {SUBMODULE} add -q {library} lib; git commit -qm lib")
    succeeds("git -C lib remote add mirror https://example.com/lib")
    assert "mirror" in host("git -C lib remote")
    host("git worktree add -q ../linked")
    os.chdir(repo.parent / "linked")
    succeeds("git config user.name Linked; git sparse-checkout set docs")
    assert host("git config user.name; git config core.sparseCheckout") == "Linked\ntrue\n"


def test_submodules_can_be_initialised(repo):
    library = repository(repo / "library")
    host(f"echo library > .git/info/exclude; {SUBMODULE} add -q {library} lib; git commit -qm lib")
    host("git submodule deinit -q lib; rm -rf .git/modules")
    succeeds(f"{SUBMODULE} update -q --init")
    assert host("git submodule status")[0] == " " and not held()


def test_another_setting_holds_inside_and_reaches_the_host_by_a_card(repo):
    with follower() as request, live_shell() as shell:
        assert shell(f"{MONITOR}; git config core.fsmonitor").stdout.startswith("touch")
        card = request()
        assert "fsmonitor" in str(card) and not runs_on_the_host("git status")
        assert enclave("approve", card["id"]).returncode == 0
        wait_for(lambda: runs_on_the_host("git status"))


def test_the_hosts_edits_are_kept_and_seen_inside(repo):
    with live_shell() as shell:
        host("git config core.pager less; git config user.name Host")
        wait_for(lambda: shell("git config core.pager").stdout == "less\n")
        assert wait_for(lambda: shell("git config user.email in@example.com").returncode == 0)
        shell.finish()
    expected = "less\nHost\nin@example.com\n"
    assert host("for k in core.pager user.name user.email; do git config $k; done") == expected
    assert not held()


def test_settings_that_a_stale_lock_keeps_out_are_not_lost(repo):
    write(repo / ".git/config.lock")
    with live_shell() as shell:
        shell("git config user.name Late")
        shell.finish()
    (repo / ".git/config.lock").unlink()
    assert enclave("quarantine", "--restore", ".git/config", "--yes").returncode == 0
    assert host("git config user.name") == "Late\n"


@linux_only
def test_carrying_never_replaces_the_file_that_the_mount_covers(repo):
    before = (repo / ".git/config").stat().st_ino
    with live_shell() as shell:
        for name in ("A long name", "B"):
            shell(f"git config user.name '{name}'")
            wait_for(lambda: host("git config user.name") == f"{name}\n")  # noqa: B023
        assert shell("rm .git/config || mv .git/hooks .git/old").returncode
    assert (repo / ".git/config").stat().st_ino == before


@linux_only
def test_a_worktrees_own_config_is_covered_before_git_obeys_it(repo):
    with live_shell() as shell:
        shell("git config extensions.worktreeConfig true")
        wait_for(lambda: "worktreeConfig" in (repo / ".git/config").read_text())
        shell(MONITOR.replace("config", "config --worktree"))
        assert (repo / ".git/config.worktree").read_text() == ""
        wait_for(lambda: held() == [".git/config.worktree"])


@linux_only
def test_a_hook_runs_inside_and_reaches_the_host_only_when_put_back(repo):
    install = "printf '#!/bin/sh\\necho hooked\\n' > .git/hooks/pre-commit; chmod +x .git/hooks/*"
    commit = "git commit -q --allow-empty -m x 2>&1"
    assert succeeds(f"{install}; {commit}").stdout == "hooked\n"
    assert host(commit) == "" and held() == [".git/hooks/pre-commit"]
    assert enclave("quarantine", "--restore", ".git/hooks/pre-commit", "--yes").returncode == 0
    assert host(commit) == "hooked\n"
    assert succeeds(f"rm .git/hooks/pre-commit; {install}").stderr == "" and not held()


@linux_only
def test_only_the_last_version_of_a_hook_waits_and_the_hosts_hooks_arrive(repo):
    with live_shell() as shell:
        shell(HOOK.format(".git/hooks/pre-push"))
        wait_for(held)
        host("echo theirs > .git/hooks/post-merge")
        wait_for(lambda: shell("cat .git/hooks/post-merge").stdout == "theirs\n")
        shell("echo last > .git/hooks/pre-push; rm .git/hooks/post-merge")
        assert "post-merge was removed only for this run" in shell.finish()
    assert [item.content.data for item in Store(str(repo)).items()] == [b"last\n"]
    assert (repo / ".git/hooks/post-merge").exists()


@linux_only
def test_an_older_huskys_folder_can_be_written_again_among_tracked_hooks(repo):
    write(".husky/_/.gitignore", "*"), write(".husky/_/husky.sh", "old"), write(".husky/pre-commit")
    host("git config core.hooksPath .husky")
    assert succeeds("printf old > .husky/_/husky.sh").stderr == ""
    succeeds("echo new > .husky/_/husky.sh; ! touch .husky/pre-commit")
    assert held() == [".husky/_/husky.sh"] and (repo / ".husky/_/husky.sh").read_text() == "old"


def test_one_card_covers_a_hooks_folder_that_is_filled_after_it_is_named(repo):
    with live_shell() as shell:
        shell(f"git config core.hooksPath h; sleep 0.2; mkdir h; {HOOK.format('h/post-commit')}")
        wait_for(held)
        assert enclave("quarantine", "--restore", ".git/config", "--yes").returncode == 0
        shell.finish()
    assert not held() and runs_on_the_host("git commit -q --allow-empty -m x")


def test_a_killed_runs_settings_still_arrive(repo):
    with live_shell() as shell:
        shell(f"{MONITOR}; git config user.name Last")
        shell.process.kill()
    wait_for(lambda: host("git config user.name") == "Last\n" and held() == [".git/config"])
    assert not runs_on_the_host("git status")


def test_a_copy_that_is_removed_while_it_is_read_takes_no_setting_from_the_host(repo, scratch):
    host("git remote add origin https://example.com/a")
    real = repo / ".git/config"
    before = real.read_bytes()
    stand_in = StandIn(str(real), f"{scratch}/gone", {"": Content(before)})
    with pytest.raises(FileNotFoundError):
        carry_config(Pair(stand_in, Store(str(repo)), "run"), {}, strict=True)
    assert real.read_bytes() == before


def test_deny_write_still_refuses(repo):
    denied = {"filesystem.deny_write": [".git/config", ".git/hooks"]}
    succeeds("! git config user.name X; ! touch .git/hooks/x", denied)
    assert host("git config user.name") == "Test\n"


@pytest.mark.parametrize("seed", range(5))
def test_edits_mean_to_git_what_they_meant_in_the_copy(seed):
    chance = random.Random(seed)
    keys = ["user.name", "core.bare", 'remote.a"b.url', "branch.x.description"]
    values = ["", " a ", "a\\", 'q"#;', "two\nlines", "[core] x = y", "é\t"]
    host_file = write("host", "# mine\n[user] email = a ; why\n[core]\n\tbare")
    copy = write("copy", host_file.read_text())
    for _ in range(12):
        before, key = copy.read_text(), chance.choice(keys)
        words = chance.choice(['"$0" "$1"', '"$0" "$1"', '--unset-all "$0"'])
        script = f'sh -c \'git config -f copy {words}\' "$KEY" "$VALUE"'
        on_host(script, env={**os.environ, "KEY": key, "VALUE": chance.choice(values)})
        host_file.write_text(edited(host_file.read_text(), edits_between(before, copy.read_text())))
        listed = [
            sorted(host(f"git config -f {name} -lz").split("\0")) for name in ("host", "copy")
        ]
        assert listed[0] == listed[1] and all(s.key for s in settings_in(host_file.read_text()))
    assert host_file.read_text().startswith("# mine\n")
