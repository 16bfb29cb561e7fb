"""The user's own defaults, and the agents that Stead knows by name."""
