"""The two files from which, with the log, a terminal's screen is made again. Losing them costs only exactness."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

_VERSION = 1


class Stored(msgspec.Struct, kw_only=True):
    version: int = _VERSION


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
        self._newer: set[type[Stored]] = set()

    def read(self, kind: type[S]) -> S:
        """A file that a newer Stead wrote is neither used nor replaced."""
        with suppress(OSError, msgspec.DecodeError):
            content = self._paths[kind].read_bytes()
            if msgspec.msgpack.decode(content, type=Stored).version <= _VERSION:
                return msgspec.msgpack.decode(content, type=kind)
            self._newer.add(kind)
        return kind()

    def write(self, stored: Stored) -> None:
        """Not flushed to disk: no process outlives its machine."""
        if type(stored) not in self._newer:
            path = self._paths[type(stored)]
            with suppress(OSError):
                with open(
                    os.open(path.with_suffix(".new"), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb"
                ) as file:
                    file.write(msgspec.msgpack.encode(stored))
                path.with_suffix(".new").replace(path)
