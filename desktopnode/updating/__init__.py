"""Bringing their bases into tasks."""
