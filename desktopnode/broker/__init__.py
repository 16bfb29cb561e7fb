"""Sets up and runs a nats-server that admits only invited members, each with the least that it needs."""
