"""Reads a JSON file in a process's folder, which another release or the process itself may have written."""

from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")


class _Versioned(msgspec.Struct, frozen=True):
    version: int


def read_versioned(path: Path, as_type: type[T], max_bytes: int) -> tuple[int, T | None]:
    """Its version or else 0, and None if it is absent or damaged. Any other failure to read it is raised."""
    version = 0
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes)
        version = msgspec.json.decode(content, type=_Versioned).version
        return version, msgspec.json.decode(content, type=as_type)
    except (FileNotFoundError, IsADirectoryError, ValueError, msgspec.DecodeError, RecursionError):
        return version, None
