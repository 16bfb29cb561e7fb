"""A node's state folder: its lock, its SQLite files, and the room kept free in it."""
