"""`desk.landing`."""
