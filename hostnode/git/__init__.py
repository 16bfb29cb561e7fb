"""Running git, and reading what it keeps on disk."""
