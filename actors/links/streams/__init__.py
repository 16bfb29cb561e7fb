"""Two-way byte streams on any link. Both nodes run the same code."""
