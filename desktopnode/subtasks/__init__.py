"""Tasks that agents start and answer. Each request is recognised when it is repeated."""
