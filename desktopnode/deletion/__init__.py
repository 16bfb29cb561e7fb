"""What a delete takes with it, across all features."""
