"""Reads `.stead.toml`."""

from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from stead.hostnode.machine.settings_file import Mistake, read_settings_file
from stead.messages.activation import LIFECYCLE_SCRIPTS, PREPARE

SETTINGS_FILE = ".stead.toml"

_KEYS = ("base", "copy", "prepare", "scripts", "teardown_timeout_s")
_PREPARE_KEYS = ("run", "inputs")
_DEFAULT_TEARDOWN_S, _LONGEST_TEARDOWN_S = 30.0, 3600


class Prepare(NamedTuple):
    run: str
    inputs: list[str] | None = None  # without them, every tracked file is one


class Settings(NamedTuple):
    copy: list[str] = []
    scripts: dict[str, str] = {}  # all that needs approval, so prepare's text too
    teardown_timeout_s: float = _DEFAULT_TEARDOWN_S
    prepare: Prepare | None = None
    base: str | None = None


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
    scripts = _scripts(document.get("scripts", {}))
    if prepare := _prepare(document["prepare"]) if PREPARE in document else None:
        if PREPARE in scripts:
            raise Mistake(PREPARE, "scripts.prepare needs another name, since there is a [prepare]")
        scripts = {PREPARE: prepare.run, **scripts}
    return Settings(_patterns("copy", document.get("copy", []), ".env"), scripts, limit, prepare, _base(document))


def _base(document: dict[str, Any]) -> str | None:
    base = document.get("base")
    if base is not None and not (isinstance(base, str) and base.strip() and base.isprintable()):
        raise Mistake("base", 'base must name a branch, such as "origin/main"')
    return base


def _prepare(value: object) -> Prepare | None:
    if not isinstance(value, dict):
        raise Mistake(PREPARE, 'prepare must be a table: a line [prepare], then a line such as run = "npm ci"')
    for key in value:
        if key in _KEYS:
            raise Mistake(key, f"{key} must come before the line [prepare]")
        if key not in _PREPARE_KEYS:
            raise Mistake(key, f"{key!r} is not a setting of [prepare]; there are {', '.join(_PREPARE_KEYS)}")
    if not isinstance(run := value.get("run"), str) or "\0" in run:
        raise Mistake("run" if "run" in value else PREPARE, 'prepare.run must be one command as text, such as "npm ci"')
    inputs = _patterns("inputs", value["inputs"], "package-lock.json") if "inputs" in value else None
    return Prepare(run, inputs) if run.strip() else None


def _patterns(key: str, value: object, example: str) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(pattern, str) for pattern in value):
        raise Mistake(key, f'{key} must be a list of text, such as ["{example}"]')
    for pattern in value:
        path = PurePosixPath(pattern)
        leads_outside = path.is_absolute() or path.parts[:1] == ("~",) or ".." in path.parts
        if leads_outside or not pattern.strip() or "\0" in pattern:
            raise Mistake(key, f"{key} has {pattern!r}, which is not a path inside the repository")
    return [str(PurePosixPath(pattern)) for pattern in value]


def _scripts(value: object) -> dict[str, str]:
    if not isinstance(value, dict):
        raise Mistake("scripts", "scripts must be a table, begun by a line [scripts]")
    for name, text in value.items():
        if name in _KEYS and name != PREPARE and not isinstance(text, str):
            raise Mistake(name, f"{name} must come before the line [scripts]")
        if not isinstance(text, str) or "\0" in text:
            raise Mistake(name, f'scripts.{name} must be one command as text, such as "make {name}"')
        if name not in LIFECYCLE_SCRIPTS and name.strip().lower() in LIFECYCLE_SCRIPTS:
            raise Mistake(name, f"the script {name!r} runs only if it is spelled {name.strip().lower()!r}")
    return {name: text for name, text in value.items() if text.strip()}
