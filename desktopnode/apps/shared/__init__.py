"""What the command and the dashboard share: wording, printing, and lending the terminal."""
