"""Everyday git works in the sandbox, and what git would later run on the host stays as it is."""

from pathlib import Path

import pytest
from support import linux_only, live_shell, on_host, repository, sandboxed, wait_for, write

SUBMODULE = "git -c protocol.file.allow=always submodule"


@pytest.fixture
def repo(workspace):
    return repository(workspace)


def succeeds(script, settings=None, **options):
    result = sandboxed(f"set -e; {script}", settings, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def refused(script, **options):
    return sandboxed(script, **options).returncode not in (0, 125)


def stays(path, settings=None, **options):
    """Returns whether the host's file is as it was after a sandbox has written to it."""
    assert sandboxed(f"echo '[x] y' >> '{path}'", settings, **options).returncode != 125
    return not Path(path).exists() or "[x]" not in Path(path).read_text()


def host(script, **options):
    result = on_host(f"set -e; {script}", **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_add_stages_only_the_new_file(repo):
    write(repo / "new")
    assert succeeds("git add -A; git status --porcelain").stdout == "A  new\n"


@pytest.mark.parametrize("settings", [None, {"filesystem.home": "hidden"}])
def test_commit_stash_rebase_and_gc(repo, settings):
    result = succeeds(
        """git switch -qc topic; echo a > a; git add -A; git commit -qm a
        git switch -q main; echo b > b; git add -A; git commit -qm b
        echo c >> b; git stash -q; git switch -q topic; git rebase -q main; git stash pop -q
        git gc -q; git log --format=%s""",
        settings,
    )
    assert result.stdout.split() == ["a", "b", "first"] and result.stderr == ""


@pytest.mark.usefixtures("readable_home")
def test_init_and_clone_work_and_raise_nothing(home, workspace):
    origin = repository(write(home / "origin/a").parent)
    result = succeeds(
        f"git init -q; git remote add x y; git clone -q {origin} copy;"
        "touch a; git add a; git commit -qm a"
    )
    assert (
        "enclave:" not in result.stderr and host("git remote; git -C copy remote") == "x\norigin\n"
    )


def test_worktrees_can_be_added_used_and_removed(repo):
    succeeds(
        "git worktree add -q wt; cd wt; touch a; git add a; git commit -qm a;"
        "cd ..; git worktree remove wt"
    )


@pytest.mark.parametrize(
    "attack",
    [
        "rm .git/config",
        "mv .git/hooks .git/old",
        "mv .git old",
    ],
)
def test_hooks_and_config_can_not_be_replaced(repo, attack):
    assert refused(attack)
    host(attack)


@pytest.mark.parametrize("path", [".git/hooks/pre-commit", ".git/config", ".git/config.worktree"])
def test_the_hosts_hooks_and_config_stay_as_they_are(repo, path):
    assert stays(path)


def test_a_missing_hooks_folder_can_not_be_supplied(repo):
    host("rm -r .git/hooks")
    sandboxed("mkdir -p .git/hooks && echo x > .git/hooks/pre-commit")
    assert not (repo / ".git/hooks/pre-commit").exists()


@pytest.mark.parametrize(
    ("setup", "path"),
    [
        ("git config core.hooksPath 'my hooks'", "my hooks/pre-commit"),
        ("git config --global core.hooksPath .githooks", ".githooks/pre-commit"),
        ("git config include.path ../shared.gitconfig", "shared.gitconfig"),
        ("git config includeIf.onbranch:main.path ../team.cfg", "team.cfg"),
        ("ln -s ../../scripts/check .git/hooks/pre-commit", "scripts/check"),
        ("rm -r .git/hooks; ln -s ../hooks .git/hooks", "hooks/pre-commit"),
        ("git init -q vendor/lib", "vendor/lib/.git/hooks/pre-commit"),
        ("git init -q --bare remote.git", "remote.git/hooks/update"),
    ],
)
def test_every_place_that_git_runs_code_from(repo, setup, path):
    write(repo / path)
    succeeds(f": >> '{path}'")
    host(setup)
    assert stays(path)


def test_a_linked_worktree_commits_and_its_shared_hooks_stay_read_only(repo):
    host("git worktree add -q ../linked")
    linked = repo.parent / "linked"
    succeeds("touch a; git add -A; git commit -qm linked; git stash list", cwd=linked)
    assert "linked" in host("git log linked --format=%s")
    for path in (".git/hooks/x", ".git/config", ".git/worktrees/linked/commondir", "README"):
        assert stays(repo / path, cwd=linked), path
    assert refused("echo 'gitdir: x' > .git", cwd=linked)
    assert refused("echo x > .git/worktrees/linked/commondir")


def test_submodules(repo, home):
    library = repository(write(home / "library/a").parent)
    host(f"{SUBMODULE} add -q {library} deps/lib; git commit -qm add")
    succeeds("cd deps/lib; touch b; git add b; git commit -qm b; cd ../..; git commit -qam bump")
    succeeds("touch c; git add c; git commit -qm c", cwd=repo / "deps/lib")
    for path in (".git/modules/deps/lib/hooks/x", ".git/modules/deps/lib/config", "deps/lib/.git"):
        assert stays(path), path


@pytest.mark.usefixtures("readable_home")
def test_a_folder_inside_a_repository_can_commit(repo):
    package = write(repo / "packages/app/a").parent
    succeeds("git add -A; git commit -qm app", cwd=package)
    assert refused("touch ../../README", cwd=package)
    assert stays(repo / ".git/hooks/x", cwd=package)


def test_a_repository_of_dotfiles_is_not_the_workspaces(home):
    repository(home)
    assert refused("touch ~/.git/x")


@pytest.mark.parametrize("plant", ["echo 'gitdir: {}' > .git", "ln -s {} .git"])
def test_a_planted_pointer_opens_no_other_repository(home, plant):
    other = repository(write(home / "other/a").parent)
    assert ".git was set aside" in succeeds(plant.format(other / ".git")).stderr
    host(plant.format(other / ".git"))
    assert refused(f"touch {other}/.git/x")


def test_a_push_sets_its_upstream(repo):
    host("git init -q --bare remote.git; git remote add origin remote.git")
    succeeds("git push -u origin main")
    assert "first" in host("git -C remote.git log main --format=%s")
    assert host("git config branch.main.remote") == "origin\n"


def test_switching_branches_that_differ_in_a_skill_leaves_a_clean_tree(repo):
    write(repo / ".claude/settings.json", "{}")
    host("git add -A; git commit -qm settings; git switch -qc other")
    write(repo / ".claude/skills/x.md", "skill")
    host("git add -A; git commit -qm skill")
    script = (
        "git switch -q main; git status --porcelain; git switch -q other; git status --porcelain"
    )
    assert succeeds(script).stdout == ""


@linux_only
def test_a_new_commondir_is_moved_aside_at_once(repo):
    with live_shell() as shell:
        for _ in range(2):
            shell("echo ../evil > .git/commondir")
            wait_for(lambda: not (repo / ".git/commondir").exists())
        assert ".git/commondir was set aside" in shell.finish()


def test_a_bare_repository_in_the_work_tree_gets_no_placeholders(repo):
    write(repo / "fixtures/old.git/HEAD"), write(repo / "fixtures/old.git/objects/a")
    succeeds("true")
    assert sorted(path.name for path in (repo / "fixtures/old.git").iterdir()) == [
        "HEAD",
        "objects",
    ]


def test_removing_head_does_not_unprotect_the_next_run(repo):
    succeeds("mv .git/HEAD .git/aside")
    assert stays(".git/hooks/pre-commit")


def test_a_submodule_of_a_linked_worktree(repo, home):
    library = repository(write(home / "library/a").parent)
    host(f"{SUBMODULE} add -q {library} lib; git commit -qm add; git worktree add -q ../linked")
    host(f"{SUBMODULE} update -q --init", cwd=repo.parent / "linked")
    succeeds("touch .git/worktrees/linked/modules/lib/x")
    assert stays(".git/worktrees/linked/modules/lib/hooks/x")


def test_repositories_that_allow_write_opens_are_protected_too(repo):
    shared = repository(write(repo.parent / "shared/.mcp.json").parent)
    settings = {"filesystem.allow_write": ["../shared"]}
    succeeds("cd ../shared; touch a; git add a; git commit -qm a", settings)
    for path in (".git/hooks/x", ".git/config", ".mcp.json"):
        assert stays(shared / path, settings)


def test_a_worktree_out_of_sight_is_not_pruned(repo, tmp_path):
    host(f"git worktree add -q {tmp_path}/far; git worktree add -q ../near")
    for settings in (None, {"filesystem.home": "hidden"}):
        assert succeeds("git worktree prune -nv", settings).stderr == ""


def test_a_hidden_home_keeps_ignore_rules_and_identity(repo, home):
    write(home / "ignored", ".env\n"), write(home / "work.cfg", "[user]\nemail = work@example.com")
    host("git config --global core.excludesFile '~/ignored'")
    host("git config --global 'includeIf.gitdir:~/src/.path' work.cfg")
    script = "touch .env a; git add -A; git commit -qm a; git show --format=%ae --name-only"
    result = succeeds(script, {"filesystem.home": "hidden"})
    assert result.stdout.split() == ["work@example.com", "a"]


@linux_only
def test_hidden_tracked_files_are_never_committed_as_deleted(repo):
    for name in ("README", "key", "deep/key"):
        write(repo / "sec" / name, name)
    host("git add -A; git commit -qm secrets")
    settings = {"filesystem.deny_read": ["sec"], "filesystem.allow_read": ["sec/README"]}
    assert (
        sandboxed("cat sec/*/key sec/key sec/README; git commit -qam x", settings).stdout
        == "README"
    )
    assert host("git ls-tree -r --name-only HEAD sec").split() == [
        "sec/README",
        "sec/deep/key",
        "sec/key",
    ]


@pytest.mark.usefixtures("readable_home")
def test_a_folder_inside_a_repository_under_tmp_sees_its_neighbours(tmp_path):
    write(tmp_path / "mono/api/a"), write(tmp_path / "mono/web/a")
    repository(tmp_path / "mono")
    assert succeeds("git status --porcelain", cwd=tmp_path / "mono/web").stdout == ""


def test_a_separate_git_folder_is_explained_and_can_be_allowed(workspace, home):
    host(f"git init -q --separate-git-dir {home}/store.git")
    assert "filesystem.allow_write" in succeeds("true").stderr
    settings = {"filesystem.allow_write": ["~/store.git"]}
    assert succeeds("touch a; git add a", settings).stderr == ""
    assert stays(home / "store.git/hooks/x", settings)


@linux_only
@pytest.mark.usefixtures("readable_home")
def test_a_clone_into_the_workspace_may_fill_a_protected_folder(home):
    for number in range(300):
        write(home / f"origin/.codex/{number}")
    repository(home / "origin")
    assert succeeds("git clone -q ~/origin .; git status --porcelain").stdout == ""
