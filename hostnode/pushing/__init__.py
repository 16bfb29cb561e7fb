"""Sends a task's branch to a remote, and opens a pull request for it."""
