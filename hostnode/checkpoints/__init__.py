"""Each worktree as it was at earlier moments, and as it is now."""
