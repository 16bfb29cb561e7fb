"""What every kind of resource gets for nothing."""
