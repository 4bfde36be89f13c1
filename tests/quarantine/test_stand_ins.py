"""A run copies only the configs that its sandbox could have a use for."""

from support import linux_only, on_host, repository, sandboxed

from enclave_tui.policy.build import build_policy
from enclave_tui.quarantine.stand_ins import has_stand_in
from enclave_tui.settings.settings import Settings


def with_worktrees(workspace, home):
    repository(workspace)
    assert on_host(f"git worktree add inner && git worktree add {home}/outer").returncode == 0


def test_a_worktree_out_of_reach_gets_no_copy(workspace, home):
    with_worktrees(workspace, home)

    def copied(folder):
        policy = build_policy(Settings(str(folder), []))
        config = f"{workspace}/.git/worktrees/{{}}/config.worktree"
        return [name for name in ("inner", "outer") if has_stand_in(policy, config.format(name))]

    assert copied(workspace) == ["inner"] and copied(home / "outer") == ["outer"]


@linux_only
def test_its_config_stays_read_only(workspace, home):
    with_worktrees(workspace, home)
    script = "for n in inner outer; do test -w .git/worktrees/$n/config.worktree && echo $n; done"
    assert sandboxed(script).stdout.split() == ["inner"]
    assert on_host(script).stdout.split() == ["inner", "outer"]
