"""Git works in a part of a repository under the hidden home, which shows only tracked files."""

import os
import shutil

import pytest
from quarantine.test_in_a_run import host, succeeds
from support import enclave, linux_only, live_shell, repository, sandboxed, wait_for, write

UNTRACKED = [".env", "notes [1].txt", "packages/api/.env", "packages/api/build/key", "new/plan"]
# pnpm copies a sibling package whole.
UNTRACKED += ["node_modules/api/.env", ".venv/pip.conf"]


@pytest.fixture
def top(workspace, monkeypatch):
    write(".gitignore", ".env\nbuild\n")
    write("packages/api/main", "api\n"), write("packages/web/main", "web\n")
    repository(workspace)
    for name in UNTRACKED:
        write(name, "made-up\n")
    monkeypatch.chdir("packages/web")
    return workspace


def test_a_package_commits_and_nothing_else_is_shown_or_deleted(top, home):
    write(home / ".config/git/ignore", "*.log\n")
    result = succeeds(
        """echo more >> main; touch new x.log; git status --porcelain; git add -A; git stash -q
        git stash pop -q; git commit -qam web; git remote add o https://example.com/o"""
    )
    assert (result.stdout, result.stderr) == (" M packages/web/main\n?? packages/web/new\n", "")
    changed = host("git show --format= --name-status; git remote").split()
    assert changed == ["M", "packages/web/main", "A", "packages/web/new", "o"]
    read = "cd ../..; cat packages/api/main " + " ".join(f"'{name}'" for name in UNTRACKED)
    assert sandboxed(f"{read}; echo x >> README && echo written").stdout == "api\n"
    assert enclave("allow", "--read", top / "new", "--always").returncode == 0
    assert sandboxed(read).stdout == "api\nmade-up\n"


@linux_only
def test_an_untracked_file_can_be_shown_during_the_run(top):
    with live_shell() as shell:
        assert shell("cat ../../new/plan").returncode
        assert enclave("allow", "--read", top / "new").returncode == 0
        assert shell("cat ../../new/plan ../../.env 2>&-").stdout == "made-up\n"


def test_a_name_that_a_sandbox_adds_to_the_index_shows_nothing(top):
    blob = "$(git hash-object -w main)"
    succeeds(f"git update-index --add --cacheinfo 100644,{blob},packages/api/.env")
    write(top / "later", "later\n")
    host(f"git add {top}/later; echo edited >> ../api/main")
    assert sandboxed("cat ../api/.env ../api/main ../../later").stdout == "api\nedited\nlater\n"


def test_a_switch_that_reaches_outside_changes_nothing(top):
    host("git switch -qc b; echo b | tee main ../api/main; git commit -qam b; git switch -q main")
    assert "packages/api/main" in sandboxed("git switch b").stderr
    assert host("git branch --show-current; cat main") == "main\nweb\n"


def test_a_neighbouring_submodule_looks_whole(top, home):
    library = repository(home / "library")
    host(f"cd {top}; git -c protocol.file.allow=always submodule add -q {library} lib")
    host("git commit -qm lib")
    write(top / "lib/.env", "made-up")
    assert sandboxed("git status --porcelain -uno; cat ../../lib/.env").stdout == ""


def test_a_home_that_is_a_repository_stays_hidden(home):
    write(home / "diary", "private")
    repository(home)
    assert sandboxed("cat ~/diary ~/.git/HEAD; git log").stdout == ""


def test_a_neighbours_edits_stay_shown_after_a_run_in_that_neighbour(top):
    succeeds("echo edited >> main")
    os.chdir("../api")
    assert succeeds("cat ../web/main; git commit -qam x").stdout == "web\nedited\n"


def test_prune_removes_the_list_of_a_repository_that_is_gone(top, home):
    succeeds("true")
    assert list(home.glob(".local/state/enclave/projects/*/tracked"))
    os.chdir(home)
    shutil.rmtree(top)
    assert enclave("prune", "--yes").returncode == 0
    assert not list(home.glob(".local/state/enclave/projects/*"))


@linux_only
def test_what_the_host_adds_during_a_run_is_hidden_until_git_tracks_it(top):
    added = ["token", "packages/api/.env.local", "packages/new/main", "packages/new/.env"]
    with live_shell() as shell:

        def read():
            return shell(f"(cd ../..; cat {' '.join(added)} 2>&-)").stdout.split()

        for name in added:
            write(top / name, f"{name}\n")
        wait_for(lambda: read() == [])
        wait_for(lambda: shell("git add -A").returncode == 0)
        assert host("git diff --cached --name-only") == ""
        host(f"git add {top}/packages/new/main")
        wait_for(lambda: read() == ["packages/new/main"])
        assert enclave("allow", "--read", top / "token").returncode == 0
        assert read() == ["token", "packages/new/main"]


@linux_only
def test_a_tracked_file_that_an_editor_saves_by_renaming_stays_shown(top):
    with live_shell() as shell:
        fresh = write(top / "packages/api/main.tmp", "saved\n")
        wait_for(lambda: shell("cat ../api/main.tmp").returncode)
        fresh.rename(top / "packages/api/main")
        wait_for(lambda: shell("cat ../api/main").stdout == "saved\n")


@linux_only
def test_what_a_sandbox_adds_where_it_may_write_stays_shown(top):
    with live_shell() as shell:
        write(top / "later")
        wait_for(lambda: shell("cat ../../later").returncode)
        assert enclave("allow", "--write", top / "packages/api").returncode == 0
        assert shell("echo mine > ../api/new; sleep 0.3; cat ../api/new").stdout == "mine\n"
