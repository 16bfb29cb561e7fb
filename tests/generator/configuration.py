"""The generated part of the configuration reference."""

import enum
import inspect
import json
import types
import typing

import msgspec

from stead.desktopnode.apps.dashboard import keymap
from stead.desktopnode.preferences.agents import NamedAgent, shipped_agents
from stead.desktopnode.preferences.reading import UserSettings
from stead.hostnode.activation.settings import Prepare, SettingsFile
from stead.hostnode.machine.settings import HostSettings
from tests.generator import notes
from tests.generator.reference import table

_TYPE_NAMES = {bool: "boolean", float: "number", str: "string", list: "array", tuple: "array", dict: "table"}
_BYTE_UNITS = {"GiB": 2**30, "MiB": 2**20, "MB": 10**6, "bytes": 1}


def page():
    sections = {f"`{name}`": table(("Key", "Type", "Default", "Meaning"), rows) for name, rows in files().items()}
    sections |= {
        "Built-in agents": built_in_agents(),
        "Variables that Stead reads": variables("Reads"),
        "Variables that Stead sets": variables("Sets"),
        "Dashboard keys": table(("Group", "Keys", "Action"), dashboard_keys()),
        "Limits": table(("What", "At most"), limits()),
    }
    return "\n".join(f"## {title}\n\n{body}" for title, body in sections.items())


def files():
    repository = [(key.replace("land_", "land."), *rest) for key, *rest in keys(SettingsFile)]
    return {
        ".stead.toml": [*repository, *keys(Prepare, "prepare.")],
        "settings.toml": [*keys(UserSettings), *keys(NamedAgent, "agents.NAME.")],
        "host.toml": keys(HostSettings),
    }


def keys(owner, prefix=""):
    hints, parameters = typing.get_type_hints(owner), inspect.signature(owner).parameters
    return [
        (f"`{prefix}{name}`", toml_type(hints[name]), default(name, parameters[name].default), meaning)
        for name, meaning in notes.of_fields(owner).items()
    ]


def toml_type(hint):
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):  # TOML has no null
        return toml_type(arguments[0])
    if origin is typing.Literal or isinstance(hint, enum.EnumType):
        return ", ".join(f'`"{each}"`' for each in arguments or hint)
    return _TYPE_NAMES[origin or hint]


def default(name, value):
    if name == "watcher":  # the page must not depend on the system that generates it
        return '`"inotify"` on Linux'
    is_unset = value in (inspect.Parameter.empty, None, "", (), [], {})
    return "" if is_unset else f"`{json.dumps(value)}`"


def built_in_agents():
    shown = ("command", "resume", "unattended")
    agents = {name: msgspec.structs.asdict(agent) for name, agent in shipped_agents().items()}
    rows = [(name, *(f"`{' '.join(agent[key])}`" for key in shown)) for name, agent in agents.items()]
    return table(("Agent", *(f"`{key}`" for key in shown)), rows)


def variables(verb):
    rows = [(", ".join(f"`{name}`" for name in names), meaning) for names, meaning in notes.of_variables(verb)]
    return table(("Variable", "Meaning"), sorted(rows))


def dashboard_keys():
    group = ""
    for pressed, meaning in keymap.HELP:
        if pressed:
            yield group, " ".join(f"`{key}`" for key in pressed.split()), meaning
        group = "" if pressed else meaning


def limits():
    for what, constants in notes.of_limits():
        yield what.removesuffix("."), " and ".join(amount(name, value) for name, value in constants.items())


def amount(name, value):
    if name.endswith("_BYTES"):
        return next(f"{value // size:,} {unit}" for unit, size in _BYTE_UNITS.items() if value % size == 0)
    return f"{value:,} characters" if name.endswith("_CHARS") else f"{value:,}"
