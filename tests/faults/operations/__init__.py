"""What the kills interrupt: one module for each operation, with its promise."""
