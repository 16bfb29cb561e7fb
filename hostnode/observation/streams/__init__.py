"""The second watcher: a stream of changed paths for each watched tree, through the watchdog library."""
