"""A host as a running process: its threads, links, log and service."""
