"""How a module declares its commands. `./dev generate` finds each module's `app`, and lists it in catalog.py."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any, TypeVar

import typer

from stead import DesktopNode
from stead.desktopnode.apps.cli.common import Json, open_desk
from stead.desktopnode.apps.shared import output

F = TypeVar("F", bound=Callable[..., None])
Names = Callable[[DesktopNode], Iterable[str]]

_LARGEST_NUMBER = 10**15 - 1
_JSON = inspect.Parameter("as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Json)


class Commands:
    def __init__(self, **settings: Any) -> None:
        self.typer = typer.Typer(rich_markup_mode=None, **settings)

    def group(self, name: str, summary: str, *examples: str) -> Commands:
        group = Commands(help=summary, epilog=_epilog(examples))
        self.typer.add_typer(group.typer, name=name)
        return group

    def command(self, *examples: str, name: str | None = None, hidden: bool = False) -> Callable[[F], F]:
        """Gives it `--json`, and opens the desktop around it if it has a parameter `desk`."""

        def add(function: F) -> F:
            called = name or function.__name__.replace("_", "-")
            self.typer.command(called, epilog=_epilog(examples), hidden=hidden)(_framed(function))
            return function

        return add

    def narrowed_to(self, name: str) -> typer.Typer:
        narrow = copy.copy(self.typer)
        narrow.registered_commands = [each for each in self.typer.registered_commands if each.name == name]
        narrow.registered_groups = [each for each in self.typer.registered_groups if each.name == name]
        return narrow


def completes(names: Names) -> Callable[[F], F]:
    """For a command whose arguments take other names than their metavar suggests. It goes below `command`."""

    def mark(function: F) -> F:
        function.__dict__["completes"] = names
        return function

    return mark


def _framed(function: Callable[..., None]) -> Callable[..., None]:
    own = inspect.signature(function, eval_str=True).parameters

    def run(**given: Any) -> None:
        output.set_json(given["as_json"])
        _check_numbers(given)
        with open_desk() if "desk" in own else nullcontext() as given["desk"]:
            function(**{name: given[name] for name in own})

    shown = [each for each in own.values() if each.name != "desk"] + ([] if "as_json" in own else [_JSON])
    functools.update_wrapper(run, function, assigned=("__name__", "__doc__"))
    run.__dict__["__signature__"] = inspect.Signature(shown)
    run.__annotations__ = {each.name: each.annotation for each in shown}
    return run


def _check_numbers(given: dict[str, Any]) -> None:
    """No option has a use for more. A range that an option states lets NaN through."""
    for name, value in given.items():
        if isinstance(value, int | float) and not abs(value) <= _LARGEST_NUMBER:
            raise typer.BadParameter(f"--{name.replace('_', '-')} takes a number of at most 15 digits.")


def _epilog(examples: tuple[str, ...]) -> str | None:
    """The leading mark keeps the lines from being rewrapped."""
    return "\b\nExamples:\n" + "\n".join(f"  {example}" for example in examples) if examples else None
