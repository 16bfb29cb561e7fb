"""What the nodes say to each other, and the vocabulary they share. Pure: no I/O."""
