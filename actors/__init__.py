"""Mechanism that knows nothing of git or tasks: actors, stores, links and the sweep."""

import logging

# Without a handler of its own, Python would print a library's warnings on the app's standard error.
logging.getLogger("stead").addHandler(logging.NullHandler())
