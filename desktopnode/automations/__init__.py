"""Automations: commands that run on a schedule, each time in a new worktree."""
