"""The branches of each host's repositories."""
