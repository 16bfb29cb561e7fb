"""The hosts that a desktop knows, and how it reaches them."""
