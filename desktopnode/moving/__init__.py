"""Moving a task to another host."""
