import os

import pytest

from enclave_tui.checkpoints.undo.plan import BOTH, OTHER_WORKTREE, YOURS, grouped
from enclave_tui.checkpoints.wording import cautions
from enclave_tui.quarantine.store import Store as Quarantine

REPOSITORY = "git init -qb main; echo a > a; git add a; git commit -qm one"
TEN_KINDS = f"""{REPOSITORY}; echo .env > .gitignore; echo key > .env; chmod 600 .env
    echo new > untracked; head -c 5000000 /dev/urandom > large; ln -s a link; mkdir empty nested
    echo true > tool; chmod 755 tool; (cd nested; {REPOSITORY})"""


def left(plan):
    return {each.path: each.reason for each in plan.left if not each.git}


def test_ten_kinds_of_damage_are_undone_and_the_undo_too(project):
    project.sh(TEN_KINDS)
    before = project.state()
    with project.run():
        project.sh("echo x > a; chmod 644 tool .env; rm -rf .git untracked large link empty nested")
    damaged = project.state()
    _, outcome = project.undo()
    assert project.state() == before and not outcome.failed and not outcome.held
    project.undo(to=outcome.before)
    assert project.state() == damaged


def test_what_the_user_changed_stays_unless_named(project):
    project.sh("echo 0 > run; echo 0 > both; echo 0 > mine")
    with project.run():
        project.sh("echo 1 > run; echo 1 > both; mkdir new; echo 1 > new/run")
    project.sh("echo 2 > both; echo 2 > mine; echo 2 > new/mine")
    plan, _ = project.undo()
    assert left(plan) == {"both": BOTH, "mine": YOURS, "new/mine": YOURS}
    assert project.sh("cat run both mine new/*").split() == ["0", "2", "2", "2"]
    project.undo("both")
    assert project.sh("cat both mine").split() == ["0", "2"]


def test_the_users_work_between_two_runs_stays(project):
    with project.run():
        project.sh("touch one")
    project.sh("touch mine")
    with project.run():
        project.sh("touch two")
    project.undo(to="1")
    assert os.listdir(project.folder) == ["mine"]


def test_with_no_run_since_everything_goes_back(project):
    project.sh("echo 1 > a")
    taken, _ = project.history.take("before lunch")
    for _ in range(2):
        project.sh("echo 2 > a")
        project.undo(to=taken.id)
        assert project.sh("cat a") == "1"


@pytest.mark.parametrize("packing", ["true", "git gc -q"])
def test_a_commit_of_the_users_keeps_its_history(project, packing):
    project.sh(REPOSITORY)
    with project.run():
        project.sh("echo b > b; git add b; git commit -qm two")
    head = project.sh(f"git commit -qm mine --allow-empty; {packing}; git rev-parse HEAD")
    project.undo()
    assert project.sh("git fsck --no-dangling; git rev-parse HEAD") == head


def events(history, plan):
    return [event.text for each in history.planned_changes(plan) for event in each.git]


@pytest.mark.parametrize("packing", ["git gc -q", "git branch -qD old", "git pack-refs --all"])
def test_the_users_packing_keeps_no_history_from_coming_back(project, packing):
    project.sh(f"{REPOSITORY}; git branch old; git pack-refs --all")
    project.sh("echo b >> a; git commit -qam two; git branch topic/x")
    with project.run():
        project.sh("git reset -q --hard HEAD~; git branch -qD topic/x")
    project.sh(packing)
    history = project.history
    assert events(history, history.plan_undo(history.find()))[:2] == [
        "main moved back 1 commit",
        "branch topic/x deleted",
    ]
    project.undo()
    subjects = "git show -s --format=%s main; git show -s --format=%s topic/x"
    assert project.sh(f"git fsck --no-dangling; git status -s; {subjects}").split() == ["two"] * 2
    assert bool(project.sh("git branch --list old")) == ("-qD" not in packing)


def test_a_commit_of_the_users_stays_if_it_was_never_seen_loose(project):
    project.sh(REPOSITORY)
    with project.run():
        project.sh("git commit -qm agent --allow-empty; git gc -q")
    project.sh("git commit -qm mine --allow-empty; git gc -q")
    project.undo()
    assert project.sh("git fsck --no-dangling; git log -1 --format=%s") == "mine"


def test_stashes_go_with_their_ref(project):
    project.sh(f"{REPOSITORY}; for n in 1 2; do echo $n >> a; git stash -qm $n; done")
    before = project.sh("git stash list")
    with project.run():
        project.sh("git stash clear; git tag v1")
    project.sh("echo 3 >> a; git stash -qm mine")
    history = project.history
    assert events(history, history.plan_undo(history.find())) == ["tag v1 created"]
    plan = history.plan_undo(history.find(), [".git/refs/stash"])
    assert events(history, plan) == ["2 stashed changes dropped", "1 change stashed"]
    history.undo(plan)
    assert project.sh("git stash list") == before


def test_an_index_that_stays_is_named(project):
    project.sh(REPOSITORY)
    with project.run():
        project.sh("echo bad >> a; git commit -qam agent")
    project.sh("touch b; git add b")
    plan, _ = project.undo()
    assert (".git/index", BOTH, ".git") in grouped(plan.left) and "git reset" in cautions(plan)[0]


def test_a_git_status_after_the_run_is_no_conflict(project):
    project.sh(REPOSITORY)
    with project.run():
        project.sh("echo b > b; git add b; git commit -qm two")
    project.sh("touch -t 200101010000 a; git status")
    plan, _ = project.undo()
    assert not plan.left and project.sh("git fsck; git status -s; git log --format=%s") == "one"


def test_a_worktrees_shared_folder_is_covered_but_not_the_others_work(project):
    project.sh(f"{REPOSITORY}; git branch x; git worktree add -q ../side")
    side = project.at(project.folder.parent / "side")
    with side.run():
        side.sh("git branch -qD x; git commit -qm agent --allow-empty")
        project.sh("echo m > m; git add m; git commit -qm mine")
    plan, _ = side.undo()
    assert {each.reason for each in plan.left} == {OTHER_WORKTREE}
    heads = project.sh("git fsck --no-dangling; git status -s; git branch --format='%(subject)'")
    assert heads.split() == ["mine", "one", "one"]


def test_what_another_worktree_has_pushed_still_counts_as_pushed(project):
    project.sh(f"{REPOSITORY}; git init -q --bare ../served; git remote add origin ../served")
    project.sh("git push -qu origin main; git worktree add -q ../side")
    side = project.at(project.folder.parent / "side")
    with side.run():
        side.sh("rm a")
        project.sh("git commit -qm mine --allow-empty; git push -q")
    side.undo()
    assert project.sh("git status -sb") == "## main...origin/main"


@pytest.mark.parametrize("paths", [(), ("src/a",)])
def test_no_link_is_followed(project, home, paths):
    project.sh("mkdir src ~/outside; echo 0 > src/a; echo 0 > b; echo private > ~/outside/a")
    with project.run():
        project.sh("rm -r src b; ln -s ~/outside src; ln ~/outside/a b")
    project.undo(*paths)
    assert project.sh("cat src/a ~/outside/a").split() == ["0", "private"]


def test_what_changes_after_the_plan_is_left(project):
    project.sh("echo 0 > a")
    with project.run():
        project.sh("echo 1 > a")
    history = project.history
    plan = history.plan_undo(history.find(), ["a"])
    project.sh("echo 2 > a")
    assert [each.path for each in history.undo(plan).failed] == ["a"]
    assert project.sh("cat a") == "2"


def test_what_the_host_would_run_goes_to_the_quarantine(project):
    with project.run() as step:
        project.sh(f"{REPOSITORY}; echo true > .git/hooks/pre-commit; echo {{}} > .mcp.json")
        project.sh("git config core.fsmonitor ./tool")
        planted = step()
        project.sh("rm -rf .git .mcp.json")
    _, outcome = project.undo(to=planted.id)
    held = {".git/config", ".git/hooks/pre-commit", ".mcp.json"}
    assert {each.path for each in outcome.held} == held
    assert {item.path for item in Quarantine(str(project.folder)).items()} == held
    assert held & project.state().keys() == {".git/config"}
    assert "fsmonitor" not in project.sh("git config -l")


def test_a_planted_cache_tag_does_not_hide_a_folder_from_undo(project):
    project.sh("mkdir notes; echo 0 > notes/a")
    before = project.state()
    with project.run():
        project.sh("echo 1 > notes/a")
        project.sh("echo Signature: 8a477f597d28d172789f06886806bc55 > notes/CACHEDIR.TAG")
    project.undo()
    assert project.state() == before
