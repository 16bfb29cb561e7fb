"""Knowing each checkout's git state, at a cost that follows the size of a change."""
