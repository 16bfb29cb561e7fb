"""Projects, and their repository on each host."""
