"""A repository's `.stead.toml`."""
