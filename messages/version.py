VERSION = "0.2.0"

# Raised only for a change that an older peer would misread. It refuses an added verb by name, and skips an added field.
PROTOCOL = 1
