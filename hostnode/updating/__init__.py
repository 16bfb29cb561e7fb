"""Brings a base into a task's worktree: new commits are made off to the side, and then the files follow."""
