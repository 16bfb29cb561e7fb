"""Packing a worktree for another host, and making one from what another host packed."""
