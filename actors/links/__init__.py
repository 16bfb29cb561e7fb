"""How a desktop and a host reach each other: the socket, the broker, and the session on either."""
