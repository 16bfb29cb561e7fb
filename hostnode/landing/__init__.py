"""Landing a task: choosing its target, checking it, and moving the target."""
