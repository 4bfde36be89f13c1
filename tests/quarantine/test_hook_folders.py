"""Wherever git's config names a folder of hooks, every part of enclave finds it."""

import pytest
from support import on_host, repository, sandboxed, write

from enclave_tui.guard.places import steers_git
from enclave_tui.guard.programs import Programs
from enclave_tui.guard.workspace_code import workspace_code
from enclave_tui.policy.build import build_policy
from enclave_tui.quarantine.rules import Classifier
from enclave_tui.quarantine.store import Store
from enclave_tui.settings.scopes import Selection, load_settings

OWN_CONFIG = "git config extensions.worktreeConfig true; git config --worktree"
NAMING = "git config -f {} core.hooksPath tools"
WAYS = {
    "config": "git config core.hooksPath tools",
    "global": "git config --global core.hooksPath tools",
    "worktree": f"{OWN_CONFIG} core.hooksPath tools",
    "included": f"{NAMING.format('~/more')}; git config include.path ~/more",
    "included by worktree": f"{NAMING.format('~/more')}; {OWN_CONFIG} include.path ~/more",
}


def policy_of(tree):
    return build_policy(load_settings(Selection(str(tree))))


@pytest.fixture(params=["main", "linked"])
def tree(request, workspace):
    repository(workspace)
    if request.param == "main":
        return workspace
    on_host("git worktree add -q ../linked")
    return workspace.parent / "linked"


@pytest.mark.parametrize("way", WAYS)
def test_a_chosen_folder_counts_everywhere(tree, way):
    assert not Classifier(str(tree)).would_run("tools/pre-commit", b"x")
    before = policy_of(tree)
    on_host(WAYS[way], cwd=tree)
    assert on_host("git rev-parse --git-path hooks", cwd=tree).stdout.strip() == "tools"

    assert Classifier(str(tree)).would_run("tools/pre-commit", b"x")
    sandboxed("mkdir tools; echo true > tools/pre-commit", cwd=tree)
    assert [item.path for item in Store(str(tree)).items()] == ["tools/pre-commit"]
    for name in ("pre-commit", "post-index-change"):
        write(tree / "tools" / name, "#!/bin/sh\n", 0o755)
    assert "git runs its" in workspace_code(policy_of(tree), ["git", "commit"], str(tree))
    assert steers_git(Programs(before), [str(tree)])


def test_an_include_that_does_not_apply_hides_no_hook(workspace):
    repository(workspace)
    on_host(f"{NAMING.format('~/more')}; git config includeIf.gitdir:/other/.path ~/more")
    write(".git/hooks/pre-push", "#!/bin/sh\n", 0o755)
    assert "pre-push hook" in workspace_code(policy_of(workspace), ["git", "push"], str(workspace))


def test_an_included_file_is_screened_as_a_config(workspace):
    repository(workspace)
    planted = b"[core]\nhooksPath = tools\n"
    assert not Classifier(str(workspace)).would_run("team.conf", planted)
    on_host("git config include.path ../team.conf")
    assert Classifier(str(workspace)).would_run("team.conf", planted)
    assert not Classifier(str(workspace)).would_run("team.conf", b"[pull]\nrebase = true\n")
