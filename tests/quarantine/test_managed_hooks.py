"""The files from which the host's hooks take their commands change only with a yes."""

import os

import pytest
from quarantine.test_in_a_run import HOOK, held, host, put, runs_on_the_host, succeeds
from support import enclave, follower, linux_only, live_shell, repository, wait_for, write

from enclave_tui.quarantine.rules import Classifier
from enclave_tui.quarantine.store import Store

COMMIT = "git commit -q --allow-empty -m x"
# Each hook runs its manager's file as a script.
MANAGERS = [
    (".git/hooks", "# lefthook", "lefthook.yml"),
    (".git/hooks", "# lefthook", ".lefthook/pre-commit/check.sh"),
    (".git/hooks", "# hook-impl", ".pre-commit-config.yaml"),
    (".git/hooks", "# ARGS=(hook-impl --config=ci/hooks.yaml)", "ci/hooks.yaml"),
    (".husky/_", "", ".husky/pre-commit"),
    (".husky/_", "", ".husky/common.sh"),
]


@pytest.fixture
def repo(workspace):
    return repository(workspace)


def install(folder, mark, file):
    write(file, "true\n")
    write(f"{folder}/pre-commit", f"#!/bin/sh\n{mark}\nsh {file}\n").chmod(0o755)
    if folder != ".git/hooks":
        write(f"{folder}/.gitignore", "*")
        host(f"git config core.hooksPath {folder}")


@pytest.mark.parametrize(("folder", "mark", "file"), MANAGERS)
def test_a_change_to_a_managers_file_waits_for_a_yes(repo, folder, mark, file):
    install(folder, mark, file)
    succeeds(put(file, "touch ~/marker"))
    assert held() == [file] and (repo / file).read_text() == "true\n"
    assert not runs_on_the_host(COMMIT)
    assert enclave("quarantine", "--restore", file, "--yes").returncode == 0
    assert runs_on_the_host(COMMIT)


def test_they_are_ordinary_files_while_no_hook_reads_them(repo):
    script = "; ".join(put(file, "x") for _, _, file in MANAGERS)
    assert succeeds(script).stderr == "" and not held()
    assert not Classifier(str(repo)).would_run("lefthook.yml", b"x")


def test_a_merge_or_an_undo_knows_them_too_also_in_a_linked_work_tree(repo):
    install(*MANAGERS[0])
    host("git config core.hooksPath .githooks; git worktree add -q ../linked")
    for tree in (repo, repo.parent / "linked"):
        for path in ("lefthook-local.yml", ".githooks/pre-push"):
            assert Classifier(str(tree)).would_run(path, b"x")
        assert not Classifier(str(tree)).would_run(".config/other.yml", b"x")


def test_a_package_cannot_change_what_its_repositorys_hooks_run(repo):
    install("web/.husky/_", "", "web/.husky/pre-commit")
    os.chdir("web")
    succeeds(put(".husky/pre-commit", "touch ~/marker"))
    assert held() == [".husky/pre-commit"] and not runs_on_the_host(COMMIT)


@linux_only
@pytest.mark.parametrize("place", ["web", "../linked"])
def test_a_git_folder_outside_the_workspace_is_checked_too(repo, place):
    host("mkdir web; git worktree add -q ../linked")
    os.chdir(place)
    succeeds(f"echo $PWD/other > {repo}/.git/commondir")
    assert held() == [f"{repo}/.git/commondir"] and not (repo / ".git/commondir").exists()


def test_a_restore_shows_the_hooks_as_they_are_by_then(repo):
    with live_shell() as shell:
        shell(f"{put('h/post-commit', 'true')}; git config core.hooksPath h")
        wait_for(held)
        shell(HOOK.format("h/post-commit"))
        shell.finish()
    assert "touch ~/marker" in enclave("quarantine", "--restore", ".git/config").stdout


@linux_only
def test_one_card_covers_a_hook_and_its_managers_file(repo):
    with follower() as request, live_shell() as shell:
        shell(f"{put('lefthook.yml', 'the jobs')}; {put('.git/hooks/pre-push', 'lefthook run')}")
        assert "the jobs" in str(card := request())
        assert enclave("approve", card["id"]).returncode == 0
        wait_for((repo / ".git/hooks/pre-push").exists)
        shell.finish()
    assert not held() and (repo / "lefthook.yml").exists()


@linux_only
def test_hooks_that_are_installed_together_share_a_card(repo):
    names = ["post-checkout", "post-commit", "post-merge", "pre-push"]
    with follower() as request, live_shell() as shell:
        each = "echo git lfs $n > new/$n"
        shell(f"mkdir new; for n in {' '.join(names)}; do {each}; done; cp new/* .git/hooks")
        text = str(card := request())
        assert all(f"git lfs {name}" in text for name in names) and "no large files" in text
        assert enclave("approve", card["id"]).returncode == 0
        wait_for(lambda: not Store(str(repo)).names_in("items"))
    assert all((repo / ".git/hooks" / name).exists() for name in names)


@linux_only
def test_why_knows_that_the_copy_can_be_written(repo):
    for path in (".git/config", ".git/hooks/pre-push"):
        assert enclave("why", "write", path).stdout.startswith("allow")
