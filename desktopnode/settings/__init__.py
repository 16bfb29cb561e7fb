"""The user's settings, and a repository's first `.stead.toml`."""
