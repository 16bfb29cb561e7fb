"""The link between machines: core NATS, through nats-py."""
