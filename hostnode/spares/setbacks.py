"""Why a repository's spares are not prepared. It is kept on disk, so that a restart repeats no failure."""

import time
from pathlib import Path

import msgspec

from stead.actors.state.home import write_atomically
from stead.hostnode.spares.preparation import Preparation
from stead.messages import codec
from stead.messages.errors import BadMessage

SETBACK_FILE = "setback"
LOG_FILE = "prepare.log"


class Setback(msgspec.Struct, frozen=True):
    cause: str
    failed: Preparation | None = None  # None if the script was not even tried
    at: float = msgspec.field(default_factory=time.time)


def read_setback(folder: Path) -> Setback | None:
    try:
        return codec.decode((folder / SETBACK_FILE).read_bytes(), Setback)
    except (OSError, BadMessage):
        return None


def write_setback(folder: Path, setback: Setback | None) -> None:
    if setback:
        write_atomically(folder / SETBACK_FILE, codec.encode(setback), durable=False)
    else:
        (folder / SETBACK_FILE).unlink(missing_ok=True)
