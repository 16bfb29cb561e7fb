"""The two files from which, with the log, a terminal's screen is made again. Losing them costs only exactness."""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from stead.actors.state.formats import Format
from stead.messages.errors import StoreCorrupt, StoreTooNew

_FORMAT = Format(1, field="version")


class Stored(msgspec.Struct, kw_only=True):
    version: int = _FORMAT.version


class Setting(Stored):
    """What the log does not say."""

    sizes: list[tuple[int, int, int]] = []  # from which offset on it had which columns and rows
    foreground: int = 0xFFFFFF
    background: int = 0x000000
    first_row: int = 0


class Snapshot(Stored):
    offset: int = 0
    content: bytes = b""


S = TypeVar("S", bound=Stored)


class TerminalFiles:
    def __init__(self, folder: Path) -> None:
        self._paths: dict[type[Stored], Path] = {Setting: folder / "terminal", Snapshot: folder / "screen"}

    def read(self, kind: type[S]) -> S:
        """A file that a newer Stead wrote is neither used nor replaced."""
        with suppress(OSError, StoreCorrupt, StoreTooNew):
            return _FORMAT.read(self._paths[kind], kind) or kind()
        return kind()

    def write(self, stored: Stored) -> None:
        """Not flushed to disk: no process outlives its machine."""
        with suppress(OSError, StoreTooNew):
            _FORMAT.write(self._paths[type(stored)], stored, durable=False)
