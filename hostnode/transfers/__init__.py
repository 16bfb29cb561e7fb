"""Commits, clones and files that arrive from another host or leave for one."""
