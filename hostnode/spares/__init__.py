"""Checkouts that are kept ready, so that a create is a few renames."""
