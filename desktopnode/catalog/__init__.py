"""What all features read: projects, tasks, and workspaces as users see them. It never calls a host."""
