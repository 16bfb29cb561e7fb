"""What the command, the dashboard and the MCP server share: wording, printing, and lending the terminal."""
