"""The desktop node, which owns projects, tasks, conversations and automations, and mirrors the hosts."""
