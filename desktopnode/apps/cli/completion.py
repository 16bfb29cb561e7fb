"""What may come next on a command line. Names come from the mirror, so completing asks no host."""

import shlex
from collections.abc import Iterable, Sequence
from typing import Any

import typer

from stead.desktopnode.apps.cli.catalog import COMMANDS, HIDDEN, build_app, modules_for
from stead.desktopnode.apps.cli.common import open_desk
from stead.desktopnode.apps.cli.declaring import Names

# What a parameter takes is known from its metavar, unless its command says otherwise.
_BY_METAVAR: dict[str, Names] = {
    "NAME": lambda desk: (
        name for each in desk.workspaces.list() for name in [task.name for task in each.tasks] or [each.name]
    ),
    "HOST": lambda desk: (host.name for host in desk.hosts.list()),
    "PROJECT": lambda desk: (project.name for project in desk.projects.list()),
    "BRANCH": lambda desk: (branch.name for branch in desk.branches.list()),
    "PROCESS": lambda desk: (process.name for each in desk.workspaces.list() for process in each.processes),
    "CONVERSATION": lambda desk: (conversation.title for conversation in desk.conversations.list()),
    "AUTOMATION": lambda desk: (automation.name for automation in desk.automations.list()),
}
_BY_METAVAR["B"] = _BY_METAVAR["REF"] = _BY_METAVAR["BRANCH"]


def split_line(line: str) -> tuple[list[str], str]:
    """The words of an unfinished line, of which the last may be empty, and the quote that is still open."""
    for quote in ("", '"', "'"):
        try:
            *words, last = shlex.split(f"{line}x{quote}")
        except ValueError:
            continue
        return [*words, last[:-1]], quote
    return [""], ""


def candidates(words: Sequence[str], typed: str) -> list[str]:
    if "--" in words:
        return []
    return sorted({candidate for candidate in _next_words(words, typed) if candidate.startswith(typed)})


def _next_words(words: Sequence[str], typed: str) -> Iterable[str]:
    if not words:
        return (name for names in COMMANDS.values() for name in names if name not in HIDDEN)
    command: Any = typer.main.get_command(build_app(modules_for(words[0])))
    rest = list(words)
    while rest and rest[0] in getattr(command, "commands", {}):
        command = command.commands[rest.pop(0)]
    options = {name: each for each in command.params for name in each.opts if name.startswith("-")}
    if typed.startswith("-"):
        return [name for name in options if name.startswith("--")] + ["--help"]
    takes_value = {name for name, option in options.items() if not option.is_flag}
    if rest and rest[-1] in takes_value:
        return _values(options[rest[-1]], None)
    if hasattr(command, "commands"):
        return list(command.commands)
    given = sum(
        not word.startswith("-") and before not in takes_value for before, word in zip(["", *rest], rest, strict=False)
    )
    for position, argument in enumerate(each for each in command.params if each not in options.values()):
        if position == given or argument.nargs == -1:
            return _values(argument, getattr(command.callback, "completes", None))
    return ()


def _values(parameter: Any, names: Names | None) -> Iterable[str]:
    if choices := getattr(parameter.type, "choices", None):
        return map(str, choices)
    if (names := names or _BY_METAVAR.get((parameter.metavar or "").strip("[]."))) is None:
        return ()
    with open_desk() as desk:
        return list(names(desk))
