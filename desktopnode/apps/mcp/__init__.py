"""`stead mcp`: the tools with which an agent starts, follows and lands sub-tasks."""
