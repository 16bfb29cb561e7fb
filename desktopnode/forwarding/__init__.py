"""Serving a host's ports on this machine."""
