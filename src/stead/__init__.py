"""Stead: a git worktree for every task, on this machine or another."""
