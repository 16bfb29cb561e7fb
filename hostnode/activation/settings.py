"""Reads `.stead.toml`."""

from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from stead.actors.state.settings_file import Mistake, parse_settings, read_settings_file
from stead.messages.activation import LAND_CHECK, LIFECYCLE_SCRIPTS, PREPARE
from stead.messages.landing import LandStrategy

SETTINGS_FILE = ".stead.toml"

_KEYS = ("base", "copy", "land", "prepare", "scripts", "teardown_timeout_s")
_PREPARE_KEYS = ("run", "inputs")
_LAND_KEYS = ("check", "strategy")
_DEFAULT_TEARDOWN_S, _LONGEST_TEARDOWN_S = 30.0, 3600


class Prepare(NamedTuple):
    #: The script that installs dependencies. It may write only inside the worktree, and only untracked files.
    run: str
    #: Globs, from the root, of the files that decide what `run` installs. Without them, every tracked file does.
    inputs: list[str] | None = None


class SettingsFile(NamedTuple):
    #: Globs, from the root, of ignored files and folders that each worktree gets from the main checkout. A
    #: `.worktreeinclude` file names more, in the form of a `.gitignore`. Nothing is overwritten. A file in
    #: `node_modules` or the like needs a pattern that names that folder. A link within the checkout leads to the
    #: worktree's own file, and one that leaves it is copied as its content.
    copy: list[str] = []
    #: Scripts by name. `setup` and `teardown` run by themselves, and others with `stead run --script`. A first line
    #: such as `#!/bin/bash` replaces `/bin/sh`. Arguments arrive as `"$@"`, or at the end of a one-line script that
    #: names no parameter.
    scripts: dict[str, str] = {}  # all that needs approval, so the texts of prepare and the check too
    #: How many seconds `teardown` may take.
    teardown_timeout_s: float = _DEFAULT_TEARDOWN_S
    prepare: Prepare | None = None
    #: Where new tasks start, such as `origin/main`. By default they start at `HEAD`.
    base: str | None = None
    #: How `stead land` joins a task to its target. By default it rebases.
    land_strategy: LandStrategy | None = None
    #: A script that must pass before `stead land` moves the target.
    land_check: str | None = None


def read_settings(*folders: Path) -> SettingsFile:
    """From the first of the folders that has the file."""
    found = (read_settings_file(folder / SETTINGS_FILE, _interpret) for folder in folders)
    return next(filter(None, found), SettingsFile())


def settings_in(content: bytes, place: Path) -> SettingsFile:
    """Of a file that is not on disk. `place` is what a mistake calls it."""
    return parse_settings(content, place, _interpret)


def _interpret(document: dict[str, Any]) -> SettingsFile:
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
    check, strategy = _land(document.get("land", {}))
    if check:
        if LAND_CHECK in scripts:
            raise Mistake(LAND_CHECK, f"the script {LAND_CHECK!r} needs another name, since [land] has a check")
        scripts[LAND_CHECK] = check
    copy = _patterns("copy", document.get("copy", []), ".env")
    return SettingsFile(copy, scripts, limit, prepare, _base(document), strategy, check)


def _land(value: object) -> tuple[str | None, LandStrategy | None]:
    table = _table("land", value, _LAND_KEYS, 'check = "npm test"')
    if not isinstance(check := table.get("check", ""), str) or "\0" in check:
        raise Mistake("check", 'land.check must be one command as text, such as "npm test"')
    if (strategy := table.get("strategy")) not in (None, *LandStrategy):
        raise Mistake("strategy", 'land.strategy must be "rebase", "squash" or "merge"')
    return check if check.strip() else None, strategy and LandStrategy(strategy)


def _table(name: str, value: object, keys: tuple[str, ...], example: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Mistake(name, f"{name} must be a table: a line [{name}], then a line such as {example}")
    for key in value:
        if key in _KEYS:
            raise Mistake(key, f"{key} must come before the line [{name}]")
        if key not in keys:
            raise Mistake(key, f"{key!r} is not a setting of [{name}]; there are {', '.join(keys)}")
    return value


def _base(document: dict[str, Any]) -> str | None:
    base = document.get("base")
    if base is not None and not (isinstance(base, str) and base.strip() and base.isprintable()):
        raise Mistake("base", 'base must name a branch, such as "origin/main"')
    return base


def _prepare(value: object) -> Prepare | None:
    value = _table(PREPARE, value, _PREPARE_KEYS, 'run = "npm ci"')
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
