"""The host node, which owns one machine's repositories, worktrees, branches and processes."""
