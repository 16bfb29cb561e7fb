"""The `stead` command. It uses the public API alone."""
