import os
import time

import pytest

COMMITS = """git init -qb main; for n in 1 2 3 4; do
    echo $n > a; git add a; git commit -qm "$(seq 200) $n"; done; git branch x"""


def words(project):
    return [tuple(event) for change in project.changes() for event in change.git]


def test_changes_have_counts_diffs_and_marks(project):
    project.sh("seq 20 > a; echo b > b; echo c > c; mkdir d; echo x > d/x")
    with project.run():
        project.sh(r"seq 2 22 > a; rm -r b d; chmod 755 c; printf 'all:\033[2J\n' > Makefile")
    history, found = project.history, project.changes()
    assert [(each.path, each.change, each.host_may_run) for each in found] == [
        ("Makefile", "added", True),
        ("a", "modified", False),
        ("b", "deleted", False),
        ("c", "modified", False),
        ("d/x", "deleted", False),
    ]
    diffs = [history.diff(each) for each in found]
    assert diffs[0].lines == ["@@ -0,0 +1,1 @@", "+all:\\e[2J"]
    assert (diffs[1].added, diffs[1].removed) == (2, 1)
    assert diffs[3].notes == ("mode 644 → 755",)


def test_a_change_that_keeps_size_and_time_is_seen(project):
    path = project.folder / "a"
    path.write_text("one")
    before = path.stat()
    time.sleep(0.03)
    with project.run():
        path.write_text("two")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [each.path for each in project.changes()] == ["a"]


def test_looking_writes_nothing(project):
    project.sh("echo a > a")
    history = project.history
    first, _ = history.take()
    project.sh("echo b > a")
    store = project.at(project.folder.parent.parent / ".local")
    before = store.state()
    (change,) = history.changes(first.root, history.now(first))
    assert history.diff(change).lines[1:] == ["-a", "+b"]
    assert store.state() == before


def test_a_costly_diff_is_bounded(project):
    (project.folder / "a").write_text("".join(f"{n % 150}\n" for n in range(300_000)))
    with project.run():
        (project.folder / "a").write_text("".join(f"{n * 7 % 150}\n" for n in range(300_000)))
    started = time.process_time()
    diff = project.history.diff(project.changes()[0], 100)
    assert len(diff.lines) == 100 and time.process_time() - started < 5


@pytest.mark.parametrize("packing", ["true", "git gc -q --aggressive"])
@pytest.mark.parametrize(
    ("damage", "event"),
    [
        ("git reset -q --soft HEAD~2", ("main moved back 2 commits", True)),
        ("git branch -qD x", ("branch x deleted", True)),
        ("git commit -qm more --allow-empty", ("main gained 1 commit", False)),
        (
            "git commit -qm other --amend",
            ("main was rewritten: it lost 1 commit and gained 1", True),
        ),
        ("git checkout -q x", ("HEAD switched to x", False)),
        ("rm -rf .git", ("the repository was deleted", True)),
    ],
)
def test_git_is_described_in_words(project, packing, damage, event):
    project.sh(f"{COMMITS}; {packing}")
    with project.run():
        project.sh(damage)
    assert [each.path for each in project.changes()] == [".git"]
    assert words(project) == [event]


def test_a_warning_about_two_repositories_is_given_once(project):
    project.sh("git init -q; git init -q inner")
    with project.run():
        project.sh("rm -rf .git inner/.git")
    history = project.history
    summary = history.summary(history.find().root, project.changes())
    assert summary.warnings == ("the repository was deleted",)


def test_git_status_and_gc_are_no_change(project):
    project.sh(COMMITS)
    with project.run():
        project.sh("touch -t 200101010000 a; git status; git gc -q")
    assert project.changes() == []


def test_a_mass_deletion_warns_but_a_move_does_not(project):
    project.sh("mkdir d; for n in $(seq 60); do echo $n > d/$n; done")
    for script, warnings in (("mv d e", ()), ("rm -r e", ("60 files deleted",))):
        with project.run():
            project.sh(script)
        history = project.history
        assert history.summary(history.find().root, project.changes()).warnings == warnings
