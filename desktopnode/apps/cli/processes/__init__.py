"""The commands for processes and scripts, and how they share a terminal."""
