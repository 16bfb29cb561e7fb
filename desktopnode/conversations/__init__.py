"""Conversations with agents: their messages, and the processes that carry them."""
