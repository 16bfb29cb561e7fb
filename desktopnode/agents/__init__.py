"""A task's agent, which is started with its conversation."""
