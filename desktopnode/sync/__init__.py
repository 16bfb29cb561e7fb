"""The mirror of the hosts, and how it is kept current."""
