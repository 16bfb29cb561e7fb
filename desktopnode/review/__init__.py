"""A workspace's diff, and the conflicts among tasks."""
