"""The tables of automations."""

VERSION_1 = ""
