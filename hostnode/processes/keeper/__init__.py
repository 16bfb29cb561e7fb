"""The small program that stays with one command: it owns the terminal or pipes, the log and the exit code.

It starts once for every command, so it is imported as a package of its own, without `site`. Its modules import each
other relatively, and from the standard library only what loads in a fraction of a millisecond.
"""
