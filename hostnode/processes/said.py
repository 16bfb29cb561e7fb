"""The messages that a process has left in its folder, a file for each, named by its number.

The highest file is never removed, only emptied, so the process goes on counting from it and the host needs no lock.
"""

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from stead._reporting import FORMAT_VERSION, SAID_FOLDER, said_numbers
from stead.hostnode.processes.versioned import read_versioned
from stead.messages import codec
from stead.messages.said import Said

_MAX_FILE_BYTES = 8 * 2**20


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

    def page(self, after: int, room_bytes: int) -> tuple[list[Said], int]:
        """With the last number that it accounts for. It passes over a damaged file, and stops at a newer Stead's."""
        messages: list[Said] = []
        through, last = after, self.last_unheard()
        for number in (each for each in said_numbers(self._folder) if after < each <= last) if last else ():
            version, said = self._read(number)
            if version > FORMAT_VERSION:
                break
            if said and (room_bytes := room_bytes - len(codec.encode(said))) < 0:
                return (messages, through) if messages else ([replace(said, text="", is_cut=True)], number)
            messages += [said] if said else []
            through = number
        return messages, through

    def text(self, number: int, offset: int, room_bytes: int) -> str:
        said = self._read(number)[1]
        return said.text[offset : offset + room_bytes].encode()[:room_bytes].decode(errors="ignore") if said else ""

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

    def _read(self, number: int) -> tuple[int, Said | None]:
        version, said = read_versioned(self._path(number), Said, _MAX_FILE_BYTES)
        return version, said and replace(said, number=number, is_cut=False)
