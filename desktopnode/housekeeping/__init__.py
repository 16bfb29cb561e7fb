"""Disk use, clean-up and health checks, across all hosts."""
