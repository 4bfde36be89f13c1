"""A push on the host runs no hook that a sandbox has put in a repository in its cache."""

import pytest
from quarantine.test_in_a_run import HOOK, held, runs_on_the_host, succeeds
from support import repository

PLANT = f"git init -q --bare $UV_CACHE_DIR/r.git; {HOOK.format('$UV_CACHE_DIR/r.git/hooks/update')}"


@pytest.mark.parametrize(
    "leading",
    [
        "git remote add origin $UV_CACHE_DIR/r.git",
        "git remote add origin file://$UV_CACHE_DIR/%72",
        "ln -s $UV_CACHE_DIR/r.git origin",
        "mkdir .git/remotes; echo URL: $UV_CACHE_DIR/r.git > .git/remotes/origin",
    ],
)
def test_a_remote_that_leads_into_the_cache_has_its_hooks_set_aside(workspace, leading):
    repository(workspace)
    succeeds(PLANT)
    assert not held()
    succeeds(leading)
    assert not runs_on_the_host("git push -q origin main")
    assert [path.rpartition("/r.git/")[2] for path in held()] == ["hooks/update"]
