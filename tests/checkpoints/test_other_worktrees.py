"""Work trees share a git folder, but each lists only the checkpoints of its own work."""

import pytest

COMMIT = "echo $$ >> a; git commit -qam more"
OTHERS_WORK = [
    "echo b > b; git add b",
    COMMIT,
    "git push -q origin HEAD",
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
