VERSION = "0.1.0"

# Raised only for a change that an older peer would misread. Added fields and verbs do not need it.
PROTOCOL = 1
