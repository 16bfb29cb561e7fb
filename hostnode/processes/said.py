"""The messages that a process has left in its folder, a file for each, named by its number.

The highest file is never removed, only emptied, so the process goes on counting from it and the host needs no lock.
"""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from stead._reporting import FORMAT_VERSION, SAID_FOLDER, said_numbers
from stead.messages.said import Said

_MAX_FILE_BYTES = 8 * 2**20
_PAGE_BYTES, _PAGE_MESSAGES = 8 * 2**20, 1000


class _Versioned(msgspec.Struct, frozen=True):
    version: int


class SaidFiles:
    def __init__(self, process_folder: Path) -> None:
        self._folder = process_folder / SAID_FOLDER

    def create(self) -> None:
        """Only a process that has this folder can leave messages."""
        self._folder.mkdir(mode=0o700)

    def last_unheard(self) -> int:
        with suppress(OSError):
            if (numbers := said_numbers(self._folder)) and self._path(numbers[-1]).stat().st_size:
                return numbers[-1]
        return 0

    def page(self, after: int) -> tuple[list[Said], int]:
        """With the last number that it accounts for. It passes over a damaged file, and stops at a newer Stead's."""
        messages: list[Said] = []
        through, size, last = after, 0, self.last_unheard()
        for number in (each for each in said_numbers(self._folder) if after < each <= last) if last else ():
            with suppress(FileNotFoundError, IsADirectoryError, ValueError, msgspec.DecodeError, RecursionError):
                with self._path(number).open("rb") as file:
                    size += len(content := file.read(_MAX_FILE_BYTES))
                if msgspec.json.decode(content, type=_Versioned).version > FORMAT_VERSION:
                    break
                messages.append(msgspec.structs.replace(msgspec.json.decode(content, type=Said), number=number))
            through = number
            if size >= _PAGE_BYTES or len(messages) >= _PAGE_MESSAGES:
                break
        return messages, through

    def drop(self, through: int) -> None:
        with suppress(FileNotFoundError):
            numbers = said_numbers(self._folder)
            for number in (each for each in numbers if each <= through):
                if number == numbers[-1]:
                    os.truncate(self._path(number), 0)
                else:
                    self._path(number).unlink()

    def _path(self, number: int) -> Path:
        return self._folder / str(number)
