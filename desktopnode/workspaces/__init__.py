"""Workspaces as users see them: the mirror joined with tasks, projects and presence."""
