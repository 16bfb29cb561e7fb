"""Comparing paths as text, without a look at the disk."""

from pathlib import Path


def is_within(path: str | Path, folder: str | Path) -> bool:
    return bool(folder) and f"{path}/".startswith(f"{str(folder).rstrip('/')}/")
