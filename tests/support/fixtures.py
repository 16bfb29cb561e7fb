"""Fixtures that start nodes."""
