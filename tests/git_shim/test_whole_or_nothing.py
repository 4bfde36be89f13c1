"""A git command that touches a protected tracked file works whole, or changes nothing."""

import os

import pytest
from quarantine.test_in_a_run import host, succeeds
from support import enclave, follower, linux_only, live_shell, repository, sandboxed, write

PROTECTED = ".vscode/settings.json"
STATE = (
    f"cat notes {PROTECTED}; git status -sb; git log --oneline; git stash list; git ls-files -s; ls"
)
EDIT = f"echo edit >> {PROTECTED}; echo work >> notes"
PATCH = "git diff main other > .git/p"
# What the host does first, and the command.
REFUSED = [
    ("", "git switch other"),
    ("", "git checkout other"),
    ("", "git -C .vscode checkout -b new other"),
    ("", "git checkout other -- ."),
    ("", "git restore --source other ."),
    ("", "git reset --hard other"),
    ("", "git merge other"),
    ("", "git pull . other"),
    ("", "git rebase other"),
    ("", "git cherry-pick other"),
    ("", "git revert main"),
    ("", "git rm -r ."),
    ("", "git -c alias.co=checkout co other"),
    ("", "sh -lc 'git switch other'"),
    (PATCH, "git apply .git/p"),
    (PATCH, "git apply < .git/p"),
    (EDIT, "git stash"),
    (EDIT, "git checkout ."),
    (EDIT, "git reset --hard"),
    (EDIT, "git rebase --autostash plain"),
    (f"{EDIT}; git stash -q", "git stash pop"),
]


@pytest.fixture
def repo(workspace):
    repository(workspace)
    write(PROTECTED, "{}\n"), write("notes", "1\n")
    host(
        f"""git add -A; git commit -qm base; git switch -qc other; {EDIT}; git commit -qam other
        git switch -qc plain main; echo plain > extra; git add -A; git commit -qm plain
        git switch -q main"""
    )
    return workspace


@linux_only
def test_what_would_apply_in_part_changes_nothing(repo):
    with live_shell() as shell:
        for setup, command in REFUSED:
            host(f"git stash clear; git show main:{PROTECTED} > {PROTECTED}; git checkout -q notes")
            host(setup or "true")
            before, result = host(STATE), shell(command)
            assert result.returncode and PROTECTED in result.stdout, (command, result.stdout)
            assert "enclave unboxexec -- git" in result.stdout and host(STATE) == before, command


@linux_only
def test_the_real_git_would_apply_in_part(repo):
    sandboxed("/usr/bin/git switch other")
    assert host(f"cat notes {PROTECTED}") == "1\nwork\n{}\n"


def test_a_switch_is_refused_and_the_rest_works_beside_an_edit(repo):
    before = host(STATE)
    assert sandboxed("git switch other").returncode == 128 and host(STATE) == before
    host(EDIT)
    result = succeeds(
        """git stash -q -- notes; git switch -q plain; git checkout -q -; git merge -q plain
        git stash pop -q; git diff notes > .git/p; git checkout -q notes; git apply < .git/p
        git commit -qam all; git rebase -q plain; git status --porcelain"""
    )
    assert (result.stdout, result.stderr) == ("", "")
    assert host(f"git show HEAD:notes HEAD:{PROTECTED}") == "1\nwork\n{}\nedit\n"


def test_a_hooks_git_is_checked_too(repo):
    write(".git/hooks/pre-commit", "#!/bin/sh\ngit checkout -- .\n", 0o755)
    host(EDIT)
    before = host(STATE)
    result = sandboxed("git commit --allow-empty -m x")
    assert result.returncode == 1 and host(STATE) == before
    assert (
        "the whole git commit" in result.stderr and "unboxexec -- git checkout" not in result.stderr
    )


def test_an_untracked_protected_file_is_never_half_stashed(repo):
    write(".mcp.json", "{}"), write("draft", "mine")
    assert ".mcp.json" in sandboxed("git stash -u").stderr
    assert host("git stash list; cat draft") == "mine"


@linux_only
def test_a_grant_lets_it_through(repo):
    with live_shell() as shell:
        assert enclave("allow", "--write", PROTECTED, "--danger").returncode == 0
        assert shell("git switch -q other; git status --porcelain").stdout == ""
    assert host("git branch --show-current") == "other\n"


@linux_only
def test_a_submodules_and_a_worktrees_files_count(repo):
    host("git worktree add -q linked plain")
    host("git -c protocol.file.allow=always submodule add -q ./ lib")
    for script in ("git -C linked switch other", "cd lib && git switch other"):
        assert "changed nothing" in sandboxed(script).stderr
    assert host("git -C linked status --porcelain; git -C lib status --porcelain") == ""


@linux_only
def test_under_review_a_command_takes_one_card(repo):
    with follower() as request, live_shell({"guard.mode": "on"}) as shell:
        assert shell("git status --porcelain").stdout == ""
        shell.send("git switch -q plain")
        card = request()
        assert "git switch -q plain" in str(card)
        assert enclave("approve", card["id"]).returncode == 0
        assert shell.result().returncode == 0


@linux_only
def test_without_a_protected_file_git_is_the_real_one(workspace):
    repository(workspace)
    assert succeeds("command -v git").stdout == host("command -v git")


def test_a_second_init_keeps_file_modes(repo):
    script = "git init; git init -qb x .; touch s; chmod +x s; git add s; git ls-files -s s"
    first, second = succeeds(script).stdout.splitlines()
    assert first.startswith("Reinitialized") and second.startswith("100755")
    assert succeeds("git init -q new; ls -A new").stdout == ".git\n"


def test_a_worktree_is_never_half_removed(workspace):
    repository(workspace)
    host("git worktree add -q old")
    assert "write old/.git" in sandboxed("git worktree remove old").stderr
    succeeds("git worktree add -q new; git worktree remove new")
    assert host("git -C old status -s; ls") == "README\nold\n"


def test_a_branch_is_not_renamed_under_another_checkout(workspace):
    repository(workspace)
    script = "git branch -m fix mended; git branch -m main trunk"
    result = enclave("run", "--worktree", "fix", "sh", "-c", script)
    assert result.returncode == 128 and "changed nothing" in result.stderr
    assert host("git status -s; git branch --format='%(refname:short)'") == "main\nmended\n"


@pytest.mark.parametrize(
    ("stopped", "command"),
    [
        ("git merge other", "git merge --abort"),
        ("git rebase main series", "git rebase --continue"),
        ("git rebase main series", "git rebase --skip"),
        ("git rebase main series", "git rebase --abort"),
        ("git cherry-pick main..series", "git cherry-pick --continue"),
    ],
)
def test_what_stopped_on_the_host_goes_on_whole_or_not_at_all(repo, stopped, command):
    host(
        f"""git switch -qc series; echo first > notes; git commit -qam first
        echo edit >> {PROTECTED}; git commit -qam second; git switch -q main
        echo main > notes; git commit -qam main; {stopped} || echo both > notes; git add notes"""
    )
    before, result = host(STATE), sandboxed(f"GIT_EDITOR=true {command}")
    assert PROTECTED in result.stderr and result.returncode == 128 and host(STATE) == before


@pytest.fixture
def with_submodule(workspace):
    repository(workspace)
    host(
        """git commit -qm two --allow-empty
        git -c protocol.file.allow=always submodule add -q ./ lib
        git commit -qm lib; git switch -qc old; git -C lib switch -qd @~; git commit -qam old
        git config submodule.recurse true; git switch -q main"""
    )


@linux_only
def test_submodules_are_checked_out_too_and_the_hosts_pointer_stays(with_submodule):
    before = host("cat lib/.git")
    script = "git switch -q old; echo x >> lib/README; git reset -q --hard; git status --porcelain"
    assert succeeds(f"{script}; echo gitdir: /tmp > lib/.git").stdout == ""
    assert host("cat lib/.git") == before and host("git status --porcelain") == ""
    assert host("git -C lib rev-parse @") == host("git rev-parse old:lib")


@pytest.mark.parametrize(
    "command",
    [
        "git rm lib",
        "git mv lib new",
        "git submodule deinit --all",
        "git checkout @~",
        "git reset --hard @~",
    ],
)
def test_a_submodule_is_never_half_removed(with_submodule, command):
    state = "ls -A . lib; git status --porcelain; git config --local --list"
    before, result = host(state), sandboxed(command)
    assert "lib/.git" in result.stderr and result.returncode == 128 and host(state) == before


def test_skipping_a_pick_leaves_an_unstaged_edit_alone(repo):
    host(
        f"""git switch -qc one; echo one > notes; git commit -qam one; git switch -q main
        echo main > notes; git commit -qam main; git cherry-pick one || echo edit >> {PROTECTED}"""
    )
    assert succeeds("git cherry-pick --skip; git status -s").stdout == f" M {PROTECTED}\n"


def test_our_git_leaves_the_users_wrapper_and_variables_alone(repo):
    without_own = "PATH=${PATH%%$PWD/bin:*}${PATH#*$PWD/bin:}"
    write("bin/git", f'#!/bin/sh\necho own\n{without_own}\nexec git "$@"\n', 0o755)
    write(".git/hooks/pre-commit", '#!/bin/sh\necho "$name $word" >&2\n', 0o755)
    path = {"PATH": f"{repo}/bin:{os.environ['PATH']}"}
    assert sandboxed("timeout 9 git branch --show-current", env=path).stdout.endswith("own\nmain\n")
    assert succeeds("name=a word=b git commit -qm x --allow-empty").stderr == "a b\n"
    assert succeeds(f"mkdir d; cd d; rmdir ../d; git -C {repo} switch -q plain").stdout == ""
