"""What every kind runs on: the registry, the dispatcher and the publisher. It names no kind."""
