"""The ports that processes listen on, and connections to them from a desktop."""
