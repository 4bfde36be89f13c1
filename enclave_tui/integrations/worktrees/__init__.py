"""A git worktree for each agent: making, comparing, merging and removing one."""
