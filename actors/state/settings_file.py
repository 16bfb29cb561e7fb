"""Reads a TOML settings file. A mistake is reported with the file, the place and the cause."""

import os
import re
import stat
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from stead.messages.errors import BadSettings
from stead.messages.hints import pasteable

T = TypeVar("T")

#: Limit: The size of a settings file.
_MAX_FILE_BYTES = 100_000


class Mistake(Exception):
    def __init__(self, key: str, cause: str, *, below: str | None = None) -> None:
        """`below` names the table, for a key that several tables may have."""
        self.below = below
        self.key = key
        self.cause = cause


def read_settings_file(path: Path, interpret: Callable[[dict[str, Any]], T]) -> T | None:
    """None if there is no such file. `interpret` raises Mistake for a key that it cannot accept."""
    content = _read(path)
    return None if content is None else parse_settings(content, path, interpret)


def parse_settings(content: bytes, path: Path, interpret: Callable[[dict[str, Any]], T]) -> T:
    _check_size(path, len(content))
    try:
        return interpret(tomllib.loads(text := content.decode("utf-8-sig")))
    except UnicodeDecodeError as error:
        raise _bad(path, "it is not saved as UTF-8", error.object[: error.start].count(b"\n") + 1) from None
    except (ValueError, RecursionError) as error:
        raise _bad(path, f"it is not valid TOML: {error}") from None
    except Mistake as mistake:
        raise _bad(path, mistake.cause, _line_of(mistake.key, text, mistake.below)) from None


def _read(path: Path) -> bytes | None:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise _bad(path, "it is not a regular file")
        _check_size(path, status.st_size)
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise _bad(path, f"it cannot be read: {error.strerror}") from None


def _check_size(path: Path, size: int) -> None:
    if size > _MAX_FILE_BYTES:
        raise _bad(path, f"it has {size:,} bytes, and the limit is {_MAX_FILE_BYTES:,}")


def _line_of(key: str, text: str, below: str | None = None) -> int | None:
    assignment = re.compile(rf"""[\s\[]*(\w+\s*\.\s*)*["']?{re.escape(key)}["']?\s*[=.\]]""")
    numbered = list(enumerate(text.split("\n"), 1))[((below and _line_of(below, text)) or 1) - 1 :]
    found = [number for number, line in numbered if assignment.match(line)]
    return next(iter(found or (number for number, line in numbered if key in line)), None)


def _bad(path: Path, cause: str, line: int | None = None) -> BadSettings:
    place = f", line {line}" if line else ""
    return BadSettings(f"{path}{place}: {cause}.", hint=pasteable("${EDITOR:-vi}", path))
