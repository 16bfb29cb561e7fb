"""Acting as whoever asked: their environment, umask and share of the machine, or those of a terminal here."""
