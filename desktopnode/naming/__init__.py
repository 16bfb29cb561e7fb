"""How a NAME that a user typed is read and resolved."""
