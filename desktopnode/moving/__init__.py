"""Moving a task to another host, and copying one to there."""
