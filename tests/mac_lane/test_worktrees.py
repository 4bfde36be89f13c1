"""Worktrees under Seatbelt's rules."""

# ruff: noqa: F401
from cli.test_worktree_option import fix, test_each_command_acts_in_the_named_worktree
from integrations.worktrees.conftest import shop
from integrations.worktrees.test_worktrees import (
    test_agents_cannot_write_each_others_files,
    test_it_inherits_settings_trust_grants_and_caches_but_an_imitation_does_not,
)
