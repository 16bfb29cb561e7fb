"""A task's agent, and which workspaces need a person."""
