"""Deleting a worktree, up to where the trash takes it."""
