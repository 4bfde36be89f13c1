"""Work trees share a git folder, but each lists only the checkpoints of its own work."""

import os

import pytest

from enclave_tui.checkpoints.undo.plan import REBUILD

COMMIT = "echo $$ >> a; git commit -qam more"
OTHERS_WORK = [
    "echo b > b; git add b",
    COMMIT,
    "git push -q origin HEAD",
    "git push -qu origin HEAD",
    "git fetch -q origin",
    f"git switch -qc topic; {COMMIT}",
    "git reset -q --hard HEAD~",
]


@pytest.fixture
def trees(project, workspace):
    project.sh("git init -qb main; echo a > a; git add a; git commit -qm one")
    project.sh("git init -q --bare ../remote; git remote add origin $PWD/../remote")
    project.sh("git push -q origin main; git worktree add -q ../one; git worktree add -q ../two")
    return {"main": project} | {n: project.at(workspace.parent / n) for n in ("one", "two")}


@pytest.mark.parametrize(("ours", "theirs"), [("one", "two"), ("one", "main"), ("main", "one")])
def test_another_worktrees_git_activity_is_kept_but_not_listed(trees, ours, theirs):
    own, store = trees[ours], trees[ours].store()
    taken = [store.take("start", "agent", run="abc123")]

    def settle():
        taken.append(store.take("settled", "", run="abc123", base=taken[0], unless_as=taken[-1]))
        return taken[-1]

    for script in OTHERS_WORK:
        trees[theirs].sh(script)
        settle()
        assert own.history.checkpoints() == taken[:1], script
    assert taken[-1].root == own.history.now(taken[0]) != taken[0].root

    listed = taken[:1]
    for script in ("echo c > c", "git add c", COMMIT, "git tag v1", "git branch -qD topic || :"):
        trees[theirs].sh(f"git switch -q {theirs}; {COMMIT}")
        own.sh(script)
        listed.append(settle())
    assert own.history.checkpoints() == listed


@pytest.mark.parametrize("ours", ["one", "main"])
@pytest.mark.parametrize(
    "then",
    [
        "git worktree remove .",
        "git switch -q --detach",
        "git gc -q",
        "git gc -q; git worktree remove .",
    ],
)
def test_an_undo_leaves_another_worktrees_branch_and_its_upstream(trees, ours, then):
    own, start = trees[ours], trees[ours].sh("git rev-parse HEAD")
    with own.run() as step:
        own.sh(COMMIT)
        own.sh("git worktree add -q ../late")
        late = own.at(own.folder.parent / "late")
        for other in (trees["two"], late):
            other.sh(f"{COMMIT}; git push -qu origin HEAD")
        step()
        work = own.sh("git rev-parse two two@{u} late late@{u}")
        for other in (trees["two"], late):
            other.sh(then)
    own.undo()
    assert own.sh("git rev-parse two two@{u} late late@{u}") == work
    assert own.sh("git rev-parse HEAD; git status --porcelain") == start
    own.sh("git fsck")


def test_an_undo_brings_back_a_packed_branch_beside_an_idle_worktree(trees):
    own = trees["main"]
    own.sh("git branch old; git pack-refs --all")
    trees["one"].sh(COMMIT)
    before = own.sh("git for-each-ref")
    with own.run():
        own.sh("git branch -qD old; git gc -q")
    own.undo()
    assert own.sh("git for-each-ref") == before


@pytest.mark.parametrize("before", [":", "git branch -qu origin/main"])
def test_an_undo_takes_back_other_settings_beside_their_upstream(trees, before):
    own, other = trees["one"], trees["two"]
    other.sh(before)
    with own.run():
        other.sh("git push -qu origin HEAD")
        own.sh("git remote set-url origin /elsewhere; git branch -qu origin/main")
    own.undo()
    assert own.sh("git remote get-url origin").endswith("/remote")
    assert own.sh("git config --get-regexp ^branch | sort").splitlines() == [
        "branch.two.merge refs/heads/two",
        "branch.two.remote origin",
    ]


@pytest.mark.parametrize(("who", "stays"), [("two", True), ("main", True), ("one", False)])
def test_an_undo_leaves_another_worktrees_stash(trees, who, stays):
    with trees["one"].run():
        trees[who].sh("echo draft >> a; git stash -q")
    trees["one"].undo()
    assert bool(trees[who].sh("git stash list; git fsck --no-dangling")) == stays


def test_the_plan_speaks_only_of_what_it_will_put_back(trees):
    own = trees["one"]
    own.sh("mkdir node_modules; touch node_modules/left")
    with own.run():
        own.sh(f"{COMMIT}; rm -r node_modules")
        trees["main"].sh(f"{COMMIT}; git commit -q --allow-empty -m again")
    history = own.history
    plan = history.plan_undo(history.find())
    events = [event.text for change in history.planned_changes(plan) for event in change.git]
    assert events == ["one gained 1 commit", "the staged files changed"]
    assert ("node_modules", REBUILD, "") in plan.left


@pytest.mark.parametrize(("ours", "theirs"), [("one", "two"), ("one", "main"), ("main", "one")])
def test_an_undo_leaves_what_another_worktree_did_between_two_checkpoints(trees, ours, theirs):
    own, other = trees[ours], trees[theirs]
    with own.run():
        own.sh(f"git switch -qc mine; {COMMIT}; git switch -q -")
        other.sh(f"git switch -qc hot; {COMMIT}; git switch -q --detach; echo b >> a; git stash -q")
        work = own.sh("git rev-parse hot stash")
    own.undo()
    assert own.sh("git rev-parse hot stash") == work and not own.sh("git branch --list mine")


def test_a_worktree_that_only_looked_at_a_branch_has_no_claim_on_it(trees):
    own, start = trees["main"], trees["main"].sh("git branch dev; git rev-parse dev")
    with own.run():
        trees["one"].sh("git switch -q dev; git switch -q -")
        own.sh(f"git switch -q dev; {COMMIT}; git switch -qd; echo b >> a; git stash -q")
    plan, _ = own.undo()
    assert own.sh("git rev-parse dev; git stash list") == start
    assert not any("/refs/" in each.path for each in plan.left)


@pytest.mark.parametrize(
    "script",
    [
        f"git switch -qd; {COMMIT}; git switch -qc keep; git switch -q two",
        f"{COMMIT}; git switch -qc keep; git switch -q two; git reset -q --hard @~",
        f"{COMMIT}; git branch -m keep; git switch -qd main",
    ],
)
def test_a_branch_that_another_worktree_made_and_left_stays(trees, script):
    with trees["main"].run():
        trees["two"].sh(script)
    trees["main"].undo()
    assert trees["main"].sh("git log -1 --format=%s keep") == "more"


WRECKS = [
    ["rm -rf $G"],
    ["rm -rf $G/objects", "rm -rf $G/refs $G/logs", "rm -rf $G"],
    ["rm -rf $G/refs $G/logs", "touch x", "rm -rf $G"],
    ["rm -rf $G; git init -q --bare $G"],
]


@pytest.mark.parametrize("ours", ["one", "main"])
@pytest.mark.parametrize("packing", [":", "git gc -q"])
@pytest.mark.parametrize("wreck", WRECKS, ids=["at once", "in steps", "with a pause", "made anew"])
def test_a_deleted_repository_comes_back_with_the_work_of_other_worktrees(
    trees, workspace, ours, packing, wreck
):
    own, start = trees[ours], trees[ours].sh("git rev-parse HEAD")
    with own.run() as step:
        own.sh(f"{COMMIT}; git worktree add -qb new/late ../late; {packing}")
        step()
        others = [trees["two"], own.at(workspace.parent / "late")]
        for other in others:
            other.sh(f"{COMMIT}; echo staged > b; git add b")
        step()
        look = "git log --format=%H; git symbolic-ref HEAD; git status --porcelain"
        work = [other.sh(look) for other in others]
        own.sh(packing)
        step()
        for line in wreck:
            own.sh(f"G={workspace}/.git; {line}")
            step()
    _, outcome = own.undo()
    assert (outcome.failed, outcome.held) == ([], [])
    assert [other.sh(look) for other in others] == work
    assert own.sh("git rev-parse HEAD; git status --porcelain") == start
    own.sh("git fsck")


def test_a_branch_that_was_only_packed_comes_back_with_its_worktree(trees, workspace):
    own = trees["main"]
    with own.run() as step:
        work = trees["two"].sh(f"{COMMIT}; git gc -q; git rev-parse HEAD")
        step()
        trees["two"].sh("git tag later")
        step()
        own.sh("rm -rf .git")
    own.undo()
    assert trees["two"].sh("git rev-parse HEAD; git status --porcelain") == work


def test_a_worktree_that_was_made_and_removed_stays_removed(trees):
    own = trees["main"]
    with own.run() as step:
        own.sh("git worktree add -q ../late")
        step()
        own.sh("git worktree remove ../late; git branch -qD late")
    own.undo()
    assert "late" not in own.sh("git worktree list; git branch")


def delete_repository_after(own, script):
    with own.run() as step:
        own.sh(script)
        step()
        own.sh("rm -rf .git")


def test_only_plain_data_comes_back_from_a_deleted_worktree(trees, workspace):
    own, late = trees["main"], ".git/worktrees/late"
    planted = [f"{late}/config.worktree", f"{late}/rebase-merge/git-rebase-todo"]
    links = [".git/lfs", ".git/objects/ab12", f"{late}/locked"]
    script = f"git worktree add -q ../late; mkdir {late}/rebase-merge; echo ../../../x | tee"
    script += (
        f" {late}/commondir {' '.join(planted)}; for f in {' '.join(links)}; do ln -s ~ $f; done"
    )
    delete_repository_after(own, script)
    assert [each.path for each in own.undo()[1].held] == [f"{late}/commondir"]
    assert [path for path in planted + links if os.path.lexists(workspace / path)] == []


def test_a_commondir_outside_a_git_folder_is_set_aside(trees):
    own, fake = trees["main"], "x/worktrees/.git"
    with own.run() as step:
        own.sh(
            f"mkdir -p {fake} x/objects x/refs; cp .git/HEAD {fake}; echo ../.. >{fake}/commondir"
        )
        planted = step()
        own.sh("rm -r x")
    assert [each.path for each in own.undo(to=planted.id)[1].held] == [f"{fake}/commondir"]


def test_their_lost_branch_never_replaces_a_newer_one_of_the_user(trees):
    own = trees["main"]
    delete_repository_after(own, f"cd ../two; git switch -qc fix/cart; {COMMIT}")
    mine = own.sh("git init -qb fix; git add a; git commit -qm mine; git rev-parse HEAD")
    own.undo()
    assert own.sh("git rev-parse fix") == mine


def test_a_renamed_branch_leaves_its_worktree_usable(trees):
    delete_repository_after(trees["main"], f"cd ../two; git branch -m two/cart; {COMMIT}")
    assert trees["main"].undo()[1].failed == []
    trees["two"].sh(f"{COMMIT}; git fsck")


@pytest.mark.parametrize("paths", [(), (".git",)])
def test_a_second_undo_keeps_the_work_that_the_first_brought_back(trees, paths):
    own = trees["main"]
    delete_repository_after(own, f"cd ../two; {COMMIT}; git worktree add -q ../late")
    for _ in range(2):
        own.undo(*paths)
        assert own.sh("git -C ../two log -1 --format=%s; git -C ../late log -1 --format=%s") == (
            "more\nmore"
        )
        own.sh("git fsck")


def test_their_shallow_history_comes_back_usable(trees):
    own = trees["main"]
    own.sh(f"git clone -qb main ../remote ../clone; cd ../clone; {COMMIT}; {COMMIT}; {COMMIT}")
    fetch = "git fetch -q --depth 1 file://$PWD/../clone main; git reset -q --hard FETCH_HEAD"
    delete_repository_after(own, f"cd ../two; {fetch}")
    own.undo()
    assert trees["two"].sh("git fsck --no-dangling; git log --format=%s") == "more"


@pytest.mark.parametrize("name", ["../../../planted", "../../../../planted", "a\0b"])
def test_a_packed_name_that_is_no_ref_never_becomes_a_file(trees, workspace, name):
    own = trees["main"]
    with own.run() as step:
        (workspace / ".git/worktrees/two/HEAD").write_text(f"ref: refs/heads/{name}\n")
        (workspace / ".git/packed-refs").write_text(f"{'a' * 40} refs/heads/{name}\n")
        step()
        own.sh("rm -rf .git")
    _, outcome = own.undo()
    assert outcome.failed == [] and list(workspace.parent.rglob("planted")) == []
