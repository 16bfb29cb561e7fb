"""The tables of conversations."""

VERSION_1 = ""
