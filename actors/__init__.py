"""Mechanism that knows nothing of git or tasks: actors, stores, links and the sweep."""
