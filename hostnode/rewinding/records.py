"""The files that tell the next host what this one was in the middle of."""

from pathlib import Path
from typing import TypeVar

from stead.actors.state.formats import HeadedFormat
from stead.hostnode.machine.disk import read_if_there

_FORMAT = HeadedFormat(1, "rewinding")

T = TypeVar("T")


def folder_for(home: Path) -> Path:
    (folder := home / "host" / "rewinding").mkdir(mode=0o700, exist_ok=True)
    return folder


def write_record(file: Path, record: object) -> None:
    _FORMAT.write(file, record)


def read_record(file: Path, as_type: type[T]) -> T | None:
    """None if it is absent or empty."""
    return _FORMAT.decode(content, as_type, file) if (content := read_if_there(file)) else None
