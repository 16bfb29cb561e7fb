"""Where deleted worktrees and branches go, and how they come back."""
