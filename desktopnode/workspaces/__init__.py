"""Finding and registering workspaces."""
