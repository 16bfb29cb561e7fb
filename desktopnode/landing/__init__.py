"""Landing a task, and taking that back."""
