"""The desktop file: its format, its journal, and how values are kept in it."""
