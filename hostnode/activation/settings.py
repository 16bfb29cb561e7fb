"""Reads `.stead.toml`. A mistake is reported with the file, the place and the cause."""

from __future__ import annotations

import os
import re
import shlex
import stat
import tomllib
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from stead.messages.activation import LIFECYCLE_SCRIPTS
from stead.messages.errors import BadSettings

SETTINGS_FILE = ".stead.toml"

_MAX_FILE_BYTES = 100_000
_KEYS = ("copy", "scripts", "teardown_timeout_s")
_DEFAULT_TEARDOWN_S, _LONGEST_TEARDOWN_S = 30.0, 3600


class Settings(NamedTuple):
    copy: list[str] = []
    scripts: dict[str, str] = {}
    teardown_timeout_s: float = _DEFAULT_TEARDOWN_S


class _Mistake(Exception):
    def __init__(self, key: str, cause: str) -> None:
        self.key = key
        self.cause = cause


def read_settings(*folders: Path) -> Settings:
    """From the first of the folders that has the file."""
    for folder in folders:
        path = folder / SETTINGS_FILE
        if (text := _read_text(path)) is not None:
            try:
                return _interpret(tomllib.loads(text))
            except (ValueError, RecursionError) as error:
                raise _bad(path, f"it is not valid TOML: {error}") from None
            except _Mistake as mistake:
                raise _bad(path, mistake.cause, _line_of(mistake.key, text)) from None
    return Settings()


def _read_text(path: Path) -> str | None:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise _bad(path, "it is not a regular file")
        if status.st_size > _MAX_FILE_BYTES:
            raise _bad(path, f"it has {status.st_size:,} bytes, and the limit is {_MAX_FILE_BYTES:,}")
        return path.read_text("utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except UnicodeDecodeError as error:
        raise _bad(path, "it is not saved as UTF-8", error.object[: error.start].count(b"\n") + 1) from None
    except OSError as error:
        raise _bad(path, f"it cannot be read: {error.strerror}") from None


def _interpret(document: dict[str, Any]) -> Settings:
    for key in document:
        if key not in _KEYS:
            raise _Mistake(key, f"{key!r} is not a setting; there are {', '.join(_KEYS)}")
    limit = document.get("teardown_timeout_s", _DEFAULT_TEARDOWN_S)
    if type(limit) not in (int, float) or not 0 < limit <= _LONGEST_TEARDOWN_S:
        raise _Mistake(
            "teardown_timeout_s", f"teardown_timeout_s must be a number of seconds up to {_LONGEST_TEARDOWN_S}"
        )
    return Settings(_patterns(document.get("copy", [])), _scripts(document.get("scripts", {})), limit)


def _patterns(value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(pattern, str) for pattern in value):
        raise _Mistake("copy", 'copy must be a list of text, such as [".env"]')
    for pattern in value:
        path = PurePosixPath(pattern)
        if (
            not pattern.strip()
            or "\0" in pattern
            or path.is_absolute()
            or path.parts[:1] == ("~",)
            or ".." in path.parts
        ):
            raise _Mistake("copy", f"copy has {pattern!r}, which is not a path inside the repository")
    return [str(PurePosixPath(pattern)) for pattern in value]


def _scripts(value: object) -> dict[str, str]:
    if not isinstance(value, dict):
        raise _Mistake("scripts", "scripts must be a table, begun by a line [scripts]")
    for name, text in value.items():
        if name in _KEYS and not isinstance(text, str):
            raise _Mistake(name, f"{name} must come before the line [scripts]")
        if not isinstance(text, str) or "\0" in text:
            raise _Mistake(name, f'scripts.{name} must be one command as text, such as "make {name}"')
        if name not in LIFECYCLE_SCRIPTS and name.strip().lower() in LIFECYCLE_SCRIPTS:
            raise _Mistake(name, f"the script {name!r} runs only if it is spelled {name.strip().lower()!r}")
    return {name: text for name, text in value.items() if text.strip()}


def _line_of(key: str, text: str) -> int | None:
    assignment = re.compile(rf"""[\s\[]*(scripts\s*\.\s*)?["']?{re.escape(key)}["']?\s*[=.\]]""")
    numbered = list(enumerate(text.split("\n"), 1))
    found = [number for number, line in numbered if assignment.match(line)]
    return next(iter(found or (number for number, line in numbered if key in line)), None)


def _bad(path: Path, cause: str, line: int | None = None) -> BadSettings:
    place = f", line {line}" if line else ""
    return BadSettings(f"{path}{place}: {cause}.", hint=f"$EDITOR {shlex.quote(str(path))}")
