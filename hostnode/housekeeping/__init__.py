"""Questions about a host that only read: disk use, whether work has landed, and its health."""
