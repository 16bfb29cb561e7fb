"""Tasks, and the creation of their worktrees."""
