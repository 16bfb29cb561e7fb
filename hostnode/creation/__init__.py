"""Making a worktree, in steps that a replay can finish."""
