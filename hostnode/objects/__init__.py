"""Git objects that Stead keeps outside the repository that they came from."""
