"""The files that tell the next host what this one was in the middle of."""

import re
from pathlib import Path
from typing import TypeVar

from stead.actors.state.home import write_atomically
from stead.hostnode.machine.disk import read_if_there
from stead.messages import codec
from stead.messages.errors import BadMessage, StoreCorrupt, StoreTooNew

FORMAT = 1
_HEADING = re.compile(rb"stead rewinding (\d+)\n")

T = TypeVar("T")


def folder_for(home: Path) -> Path:
    (folder := home / "host" / "rewinding").mkdir(mode=0o700, exist_ok=True)
    return folder


def write_record(file: Path, record: object | None, *, durable: bool = True) -> None:
    content = b"" if record is None else b"stead rewinding %d\n" % FORMAT + codec.encode(record)
    write_atomically(file, content, durable=durable)


def read_record(file: Path, as_type: type[T]) -> T | None:
    """None if it is absent or empty."""
    if not (content := read_if_there(file)):
        return None
    if not (heading := _HEADING.match(content)):
        raise StoreCorrupt(f"{file} is damaged.")
    if int(heading[1]) > FORMAT:
        raise StoreTooNew(f"{file} was written by a newer Stead, in format {int(heading[1])}.")
    try:
        return codec.decode(content[heading.end() :], as_type)
    except BadMessage as error:
        raise StoreCorrupt(f"{file} is damaged: {error}") from error
