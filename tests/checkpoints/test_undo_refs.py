"""Each ref comes back or stays by itself, wherever git keeps it, and its history is readable."""

import random

import pytest

from enclave_tui.checkpoints.undo.plan import BOTH, NO_PACK, grouped

REPOSITORY = "git init -qb main; echo a > a; git add a; git commit -qm one"
NAMES = ["heads/one", "heads/two", "heads/topic/x", "tags/v1", "remotes/origin/main"]


def refs(project):
    lines = project.sh("git for-each-ref --format='%(refname:lstrip=1) %(objectname)'")
    return dict(line.split() for line in lines.split("\n"))


def shuffle(project, dice, who):
    """Moves, makes, deletes and packs refs. Returns those that differ afterwards."""
    before, script = refs(project), []
    for number in range(dice.randint(1, 5)):
        name, commit = dice.choice(NAMES), f"$(git commit-tree -m {who}{number} @^{{tree}})"
        moving, deleting = f"git update-ref refs/{name} {commit}", f"git update-ref -d refs/{name}"
        script.append(dice.choice([moving, moving, deleting, "git pack-refs --all", "git gc -q"]))
    project.sh("; ".join(script))
    return {name for name, _ in before.items() ^ refs(project).items()}


@pytest.mark.parametrize("seed", range(30))
def test_the_runs_refs_come_back_and_the_users_stay(project, seed):
    dice = random.Random(seed)
    project.sh(REPOSITORY)
    shuffle(project, dice, "earlier")
    shuffle(project, dice, "before")
    first = refs(project)
    with project.run():
        theirs = shuffle(project, dice, "run")
    yours = shuffle(project, dice, "user")
    last = refs(project)
    plan, outcome = project.undo()
    expected = {name: (last if name in yours else first).get(name) for name in first | last}
    assert refs(project) == {name: commit for name, commit in expected.items() if commit}
    named = {each.path.removeprefix(".git/refs/") for each in plan.left if each.reason == BOTH}
    assert named >= {name for name in theirs & yours if first.get(name) != last.get(name)}
    assert not outcome.failed and not project.sh("git fsck --no-dangling")
    project.undo(to=outcome.before)
    assert refs(project) == last


def test_a_packed_branch_can_be_named(project):
    project.sh(f"{REPOSITORY}; git branch work; git branch other; git tag -am note v1; git gc -q")
    before = refs(project)
    with project.run():
        project.sh("git branch -qD work other")
    history = project.history
    plan = history.plan_undo(history.find(), [".git/refs/heads/work"])
    (change,) = history.planned_changes(plan)
    assert [event.text for event in change.git] == ["branch work deleted"]
    history.undo(plan)
    del before["heads/other"]
    assert refs(project) == before and "v1^{}" in project.sh("git show-ref -d")


def test_the_users_packing_is_no_loss_of_history(project):
    project.sh(REPOSITORY)
    with project.run():
        project.sh("echo b >> a")
    project.sh("git gc -q")
    history = project.history
    assert not any(each.git for each in history.planned_changes(history.plan_undo(history.find())))


@pytest.mark.parametrize("at_first", ["git gc -q", "true"])
def test_a_pack_that_is_left_out_keeps_its_index(project, at_first):
    project = project.limited(max_bytes=2_000_000)
    project.sh(f"{REPOSITORY}; head -c 3000000 /dev/urandom > big; git add big; git commit -qm big")
    project.sh(f"git rm -q big; git commit -qm gone; {at_first}")
    with project.run():
        project.sh("git commit -qm run --allow-empty; git gc -q")
    plan, _ = project.undo()
    assert project.sh("git fsck --no-dangling; git log --format=%s").endswith("gone\nbig\none")
    assert "garbage: 0" in project.sh("git count-objects -v").split("\n") and grouped(plan.left)


def test_no_ref_goes_back_to_a_commit_that_may_be_gone(project):
    project = project.limited(max_bytes=2_000_000)
    project.sh(f"{REPOSITORY}; head -c 3000000 /dev/urandom > big; git add big; git commit -qm big")
    project.sh("git rm -q big; git commit -qm gone; git gc -q")
    with project.run():
        project.sh("git reset -q @~2; git reflog expire --expire=now --all; git gc -q --prune=now")
        project.sh("echo b > a")
    plan, _ = project.undo()
    assert (".git/refs/heads/main", NO_PACK, ".git") in plan.left
    assert project.sh("git fsck; git status -s; git log --format=%s") == "one"


@pytest.mark.parametrize("packing", ["git gc -q", "true"])
@pytest.mark.parametrize("later", ["git gc -q", "true"])
@pytest.mark.parametrize(("old", "new"), [("feat", "feat/x"), ("feat/x", "feat")])
def test_a_ref_stays_away_if_its_name_clashes_with_the_users(project, packing, later, old, new):
    project.sh(f"{REPOSITORY}; git branch {old}; {packing}")
    with project.run():
        project.sh(f"git branch -qD {old}")
    project.sh(f"git branch {new}; {later}")
    plan, outcome = project.undo()
    assert set(refs(project)) == {"heads/main", f"heads/{new}"} and not outcome.failed
    assert f".git/refs/heads/{old}" in [each.path for each in plan.left]
    project.sh(f"git commit -qm more --allow-empty; git branch -f {new}")
