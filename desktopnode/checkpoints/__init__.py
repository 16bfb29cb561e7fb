"""Checkpoints, as a desktop asks for them."""
