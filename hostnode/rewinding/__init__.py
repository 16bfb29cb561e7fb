"""Making a worktree equal to a checkpoint, and taking back a change that failed."""
