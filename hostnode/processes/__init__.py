"""Commands that run in workspaces, each under a keeper that outlives the host node."""
