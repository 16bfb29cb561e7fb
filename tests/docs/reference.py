"""Writes the generated parts of the reference pages from the code: `python -m tests.docs.reference`."""

import enum
import inspect
import re
from pathlib import Path

import msgspec
import typer

import stead
from stead.desktopnode.apps.cli.main import build_app
from stead.desktopnode.asynchronous.workers import Facade
from stead.messages.status import STATUS_SETS

DOCS = Path(__file__).parents[2] / "docs"
MARK = "<!-- The rest is generated from the code by `python -m tests.docs.reference`. -->\n"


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


def commands():
    sections = []
    for words, command in leaf_commands(typer.main.get_command(build_app()), ["stead"]):
        options = [each for each in command.params if each.opts[0].startswith("-") and each.opts != ["--json"]]
        arguments = [argument_usage(each) for each in command.params if not each.opts[0].startswith("-")]
        lines = [f"- `{option_usage(each)}`: {cell(each.help or '')}".rstrip(": ") + "\n" for each in options]
        body = "\n".join(filter(None, [f"{cell(command.help)}\n", "".join(lines)]))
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
    errors = [getattr(stead, name) for name in stead.__all__ if is_error(getattr(stead, name))]
    rows = [(f"`{each.code}`", f"`{each.__name__}`", each.class_, summary(each)) for each in errors]
    return "\n".join(
        [*sections, f"## Errors\n\n{table(('Code', 'Exception', 'Usual class', 'Meaning'), sorted(rows))}"]
    )


def is_error(thing):
    return isinstance(thing, type) and issubclass(thing, stead.SteadError)


def signature(name, function):
    found = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in found.parameters.values() if each.name != "self"]
    text = str(inspect.Signature(parameters))
    text = re.sub(r"<function \S*<lambda> at \w+>", "...", text)
    returned = str(found.return_annotation).replace("builtins.", "")
    return f"{name}{text}" + ("" if returned == "None" else f" -> {returned}")


def methods(owner, offered=None):
    """A namespace's API is what its async twin offers too. Its other methods are for the node's own parts."""
    names = [name for name in vars(owner) if not name.startswith("_") and hasattr(offered or owner, name)]
    public = {name: getattr(owner, name) for name in names}
    found = {name: each for name, each in public.items() if inspect.isfunction(each) or inspect.ismethod(each)}
    return "".join(
        f"- `{signature(name, each)}`" + (f"<br>{cell(inspect.getdoc(each))}" if each.__doc__ else "") + "\n"
        for name, each in found.items()
    )


def api(desk):
    sections = [f"## `DesktopNode`\n\n{methods(stead.DesktopNode)}"]
    for name, twin in vars(stead.AsyncDesktopNode(desk)).items():
        if isinstance(twin, Facade):
            sections.append(f"## `desk.{name}`\n\n{methods(type(getattr(desk, name)), twin)}")
    sections += [f"## `{each.__name__}`\n\n{methods(each)}" for each in (stead.HostNode, stead.Broker)]
    types = [(name, each) for name in stead.__all__ if isinstance(each := getattr(stead, name), type)]
    structs = [(name, each.__struct_fields__) for name, each in types if issubclass(each, msgspec.Struct)]
    choices = [(name, [member.value for member in each]) for name, each in types if issubclass(each, enum.Enum)]
    for title, headers, rows in (("Structs", ("Struct", "Fields"), structs), ("Enums", ("Enum", "Values"), choices)):
        sections.append(f"## {title}\n\n{table(headers, [(f'`{name}`', ', '.join(row)) for name, row in rows if row])}")
    return "\n".join(sections)


def pages(scratch):
    """Each page's path, and what it should hold."""
    with stead.DesktopNode.open(scratch, connect=False) as desk:
        generated = {"commands.md": commands(), "statuses.md": statuses(), "api.md": api(desk)}
    return {
        DOCS / name: f"{(DOCS / name).read_text().partition(MARK)[0]}{MARK}\n{text}" for name, text in generated.items()
    }


if __name__ == "__main__":
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        for path, content in pages(folder).items():
            path.write_text(content)
