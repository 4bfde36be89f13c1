"""A host command's card names workspace code, and a widened grant covers neither it nor force."""

import shlex

import pytest
from support import on_host, repository, write

from enclave_tui.decision.grants import new_grant
from enclave_tui.guard.host_command import decide_command, resolve_command
from enclave_tui.policy.build import build_policy
from enclave_tui.settings.scopes import Selection, load_settings


@pytest.fixture
def policy(workspace):
    return build_policy(load_settings(Selection(str(repository(workspace)))))


def command(policy, line):
    return resolve_command(policy, shlex.split(line), ".", {}, 60)


def test_a_widened_grant_covers_no_hook(policy, workspace):
    widened = new_grant("always", command(policy, "git push origin"), 2)
    assert decide_command(policy, [widened], command(policy, "git push")).verdict == "allow"
    write(workspace / ".git/hooks/pre-push", "#!/bin/sh\nmake test\n", 0o755)
    pushing = command(policy, "git push")
    assert "pre-push hook" in pushing.listing()[-1] and pushing.widest_prefix() == 0
    assert decide_command(policy, [widened], pushing).verdict == "ask"
    assert decide_command(policy, [new_grant("run", pushing)], pushing).verdict == "allow"


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [
        *((each, "allow") for each in ("-u origin main", "--follow-tags", "origin a:b", "-- x")),
        *((each, "ask") for each in ("--force", "-uf", "--force-with-lease=a", "--mirr", "-d x a")),
        *((each, "ask") for each in ("x +main", "x :main", "--receive-pack=x", "--no-verify")),
    ],
)
def test_a_widened_grant_covers_no_force(policy, arguments, verdict):
    widened = new_grant("always", command(policy, "git push origin"), 2)
    assert decide_command(policy, [widened], command(policy, f"git push {arguments}"))[0] == verdict


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("sh README", "README"),
        ("env A=1 make test", "make obeys"),
        ("sh -c 'cd . && npm test'", "npm obeys"),
        ("python -m build", "python loads"),
        ("git -C . commit -m x", "pre-commit hook"),
        ("git status", ""),
        ("git push", ""),
        ("cat README", ""),
        ("sh -c 'echo a >> README; wc README'", ""),
        ("sh -c 'cat README | sh'", "README"),
        ("sh -c '. ./README'", "README"),
        ("sh -c 'echo hello'", ""),
    ],
)
def test_the_card_says_how_workspace_code_would_run(policy, workspace, line, named):
    write(workspace / "hooks/pre-commit", "#!/bin/sh\n", 0o755)
    on_host("git config core.hooksPath hooks")
    cautions = [row.value for row in command(policy, line).card(0) if row.label == "caution"]
    assert [named in each for each in cautions] == ([True] if named else [])
