"""`desk.pulling`, and the way between a task and a repository on another host."""
