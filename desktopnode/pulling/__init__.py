"""Fetching a remote task's branch into this machine's repository."""
