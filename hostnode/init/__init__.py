"""Drafts a first `.stead.toml` from what a repository holds."""
