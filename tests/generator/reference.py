"""The generated parts of the reference pages."""

import enum
import inspect
import types
import typing

import typer

from stead.messages.errors import SteadError
from stead.messages.status import STATUS_SETS
from tests.generator import notes, surface


def cell(text):
    return " ".join(text.split()).replace("|", "\\|")


def table(headers, rows):
    lines = [headers, ["---"] * len(headers), *rows]
    return "".join(f"| {' | '.join(map(cell, line))} |\n" for line in lines)


def summary(thing):
    return (thing.__doc__ or "").strip().partition("\n\n")[0]


def leaf_commands(command, words):
    if not hasattr(command, "commands"):
        yield words, command
    for name, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from leaf_commands(inner, [*words, name])


def commands(app):
    sections = []
    for words, command in leaf_commands(typer.main.get_command(app), ["stead"]):
        options = [each for each in command.params if each.opts[0].startswith("-") and each.opts != ["--json"]]
        arguments = [argument_usage(each) for each in command.params if not each.opts[0].startswith("-")]
        lines = [f"- `{option_usage(each)}`: {cell(each.help or '')}".rstrip(": ") + "\n" for each in options]
        paragraphs = [f"{cell(each)}\n" for each in command.help.split("\n\n")]
        body = "\n".join(filter(None, [*paragraphs, "".join(lines)]))
        sections.append(f"### `{' '.join([*words, *arguments])}`\n\n{body}")
    return "\n".join(sections)


def argument_usage(argument):
    name = argument.metavar or "|".join(map(str, getattr(argument.type, "choices", [argument.name.upper()])))
    return name if argument.required or name.startswith("[") else f"[{name}]"


def option_usage(option):
    choices = "|".join(map(str, getattr(option.type, "choices", [option.name.upper()])))
    return ", ".join([*option.opts, *option.secondary_opts]) + (
        "" if option.is_flag else f" {option.metavar or choices}"
    )


def statuses():
    sections = []
    for each in STATUS_SETS:
        moves = {status: [target for target in each.table if target in row[1]] for status, row in each.table.items()}
        rows = [(f"`{status}`", each.severity(status), ", ".join(moves[status])) for status in each.table]
        arrows = "".join(f"    {status} --> {target}\n" for status in moves for target in moves[status])
        diagram = f"<details><summary>Diagram</summary>\n\n```mermaid\nstateDiagram-v2\n{arrows}```\n\n</details>\n"
        sections.append(
            f"## {each.name.capitalize()}\n\n{table(('Status', 'Severity', 'May become'), rows)}\n{diagram}"
        )
    errors = [each for _, each in surface.exports().values() if is_error(each)]
    rows = [(f"`{each.code}`", f"`{each.__name__}`", each.class_, summary(each)) for each in errors]
    return "\n".join(
        [*sections, f"## Errors\n\n{table(('Code', 'Exception', 'Usual class', 'Meaning'), sorted(rows))}"]
    )


def is_error(thing):
    return isinstance(thing, type) and issubclass(thing, SteadError)


def spelled(hint):
    """A type as a program that imports from `stead` would write it."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(hint, list):
        return f"[{', '.join(map(spelled, hint))}]"
    if origin in (typing.Union, types.UnionType):
        aliases = [name for name, (_, each) in surface.exports().items() if each == hint]
        return aliases[0] if aliases else " | ".join(map(spelled, arguments))
    if origin:
        return spelled(origin) + (spelled(list(arguments)) if arguments else "")
    return {type(None): "None", ...: "..."}.get(hint) or getattr(hint, "__name__", repr(hint))


class Verbatim(str):
    __repr__ = str.__str__


def signature(name, function):
    hints = {name: Verbatim(spelled(each)) for name, each in surface.hints(function).items()}
    parameters = [
        each.replace(annotation=hints[each.name], default=default_of(each))
        for each in inspect.signature(function).parameters.values()
        if each.name not in ("self", "cls")
    ]
    prefix = "async " if inspect.iscoroutinefunction(function) else ""
    return f"{prefix}{name}{inspect.Signature(parameters)} -> {hints['return']}".removesuffix(" -> None")


def default_of(parameter):
    return Verbatim("...") if inspect.isfunction(parameter.default) else parameter.default


def entries(functions):
    return "".join(
        f"- `{signature(name, each)}`" + (f"<br>{cell(each.__doc__)}" if each.__doc__ else "") + "\n"
        for name, each in functions.items()
    )


def fields_of(owner):
    return ", ".join(f"`{name}: {spelled(hint)}`" for name, hint in surface.fields(owner).items())


def is_twin(method):
    """An async twin is described with its blocking method."""
    return inspect.unwrap(method) is not method and ".asynchronous." in method.__globals__["__name__"]


def section(title, owner):
    fields = fields_of(owner)
    own = {name: each for name, each in surface.calls(owner).items() if not is_twin(each)}
    functions = {owner.__name__ if name == "__init__" else name: each for name, each in own.items()}
    parts = [summary(owner) and f"{cell(summary(owner))}\n", fields and f"Has {fields}.\n", entries(functions)]
    return "\n".join(filter(None, [f"{title}\n", *parts]))


def api():
    public = {name: each for name, (_, each) in surface.exports().items() if not is_error(each)}
    classes = {name: each for name, each in public.items() if surface.is_ours(each)}
    enums = {name: classes.pop(name) for name, each in [*classes.items()] if issubclass(each, enum.Enum)}
    records = {name: classes.pop(name) for name, each in [*classes.items()] if surface.is_data(each)}
    functions = {name: each for name, each in public.items() if inspect.isfunction(each)}
    unions = {name: each for name, each in public.items() if typing.get_origin(each)}
    named = {*classes, *enums, *records, *functions, *unions}
    constants = {name: each for name, each in public.items() if name not in named}
    values = [(f"`{name}`", ", ".join(map(spelled, typing.get_args(each)))) for name, each in unions.items()]
    values += [
        (f"`{name}`", str(each) if isinstance(each, int) else f"A `{type(each).__name__}`")
        for name, each in constants.items()
    ]
    values += [
        (f"`{name}`", ", ".join(member if isinstance(member, str) else member.name for member in each))
        for name, each in enums.items()
    ]
    return "\n".join(
        [
            section("## `DesktopNode`", classes.pop("DesktopNode")),
            *(section(f"## `desk.{name}`", each) for name, each in surface.namespaces().items()),
            f"## Functions\n\n{entries(functions)}",
            "## Other classes\n",
            *(section(f"### `{name}`", each) for name, each in classes.items()),
            f"## Records\n\n{''.join(map(record, records.values()))}",
            f"## Enums, unions and constants\n\n{table(('Name', 'Values'), values)}",
        ]
    )


def record(owner):
    about = "" if issubclass(owner, tuple) and owner.__doc__.startswith(f"{owner.__name__}(") else cell(summary(owner))
    line = "<br>".join(filter(None, [f"- **`{owner.__name__}`** {fields_of(owner)}".rstrip(), about]))
    described = [f"- `{name}`: {note}" for name, note in notes.of_fields(owner).items()]
    return f"{line}\n" + "".join(f"  {each}\n" for each in [*described, *entries(surface.methods(owner)).splitlines()])
