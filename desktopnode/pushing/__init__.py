"""Pushing tasks, and opening pull requests."""
