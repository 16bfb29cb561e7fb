"""Which workspaces need a person."""
