"""Reads `.stead.toml`."""

from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from stead.hostnode.machine.settings_file import Mistake, read_settings_file
from stead.messages.activation import LIFECYCLE_SCRIPTS

SETTINGS_FILE = ".stead.toml"

_KEYS = ("copy", "scripts", "teardown_timeout_s")
_DEFAULT_TEARDOWN_S, _LONGEST_TEARDOWN_S = 30.0, 3600


class Settings(NamedTuple):
    copy: list[str] = []
    scripts: dict[str, str] = {}
    teardown_timeout_s: float = _DEFAULT_TEARDOWN_S


def read_settings(*folders: Path) -> Settings:
    """From the first of the folders that has the file."""
    found = (read_settings_file(folder / SETTINGS_FILE, _interpret) for folder in folders)
    return next(filter(None, found), Settings())


def _interpret(document: dict[str, Any]) -> Settings:
    for key in document:
        if key not in _KEYS:
            raise Mistake(key, f"{key!r} is not a setting; there are {', '.join(_KEYS)}")
    limit = document.get("teardown_timeout_s", _DEFAULT_TEARDOWN_S)
    if type(limit) not in (int, float) or not 0 < limit <= _LONGEST_TEARDOWN_S:
        raise Mistake(
            "teardown_timeout_s", f"teardown_timeout_s must be a number of seconds up to {_LONGEST_TEARDOWN_S}"
        )
    return Settings(_patterns(document.get("copy", [])), _scripts(document.get("scripts", {})), limit)


def _patterns(value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(pattern, str) for pattern in value):
        raise Mistake("copy", 'copy must be a list of text, such as [".env"]')
    for pattern in value:
        path = PurePosixPath(pattern)
        leads_outside = path.is_absolute() or path.parts[:1] == ("~",) or ".." in path.parts
        if leads_outside or not pattern.strip() or "\0" in pattern:
            raise Mistake("copy", f"copy has {pattern!r}, which is not a path inside the repository")
    return [str(PurePosixPath(pattern)) for pattern in value]


def _scripts(value: object) -> dict[str, str]:
    if not isinstance(value, dict):
        raise Mistake("scripts", "scripts must be a table, begun by a line [scripts]")
    for name, text in value.items():
        if name in _KEYS and not isinstance(text, str):
            raise Mistake(name, f"{name} must come before the line [scripts]")
        if not isinstance(text, str) or "\0" in text:
            raise Mistake(name, f'scripts.{name} must be one command as text, such as "make {name}"')
        if name not in LIFECYCLE_SCRIPTS and name.strip().lower() in LIFECYCLE_SCRIPTS:
            raise Mistake(name, f"the script {name!r} runs only if it is spelled {name.strip().lower()!r}")
    return {name: text for name, text in value.items() if text.strip()}
