"""The generated source: the async twin, the names of `stead` with their stub, and the catalog of commands."""

import importlib
import inspect
import pkgutil
import textwrap
from collections import defaultdict

import typer

from stead.desktopnode.apps import cli
from stead.desktopnode.apps.cli.catalog import build_app
from stead.desktopnode.apps.cli.help_sections import SECTIONS
from tests.generator import reference, surface

# AsyncDesktopNode has its own of these, except for `on_close`, whose action has no loop to run on.
_NOT_TWINNED = {"open", "subscribe", "on_close", "close"}


def twin_of_method(owner, name, method):
    blocking = f"{owner.__name__}.{name}"
    if surface.is_stream(method):
        twin = f"streamed({blocking})"
    elif handle := surface.handle_from(method):
        twin = f"returning(Async{handle.__name__}, {blocking})"
    else:
        twin = f"awaitable({blocking}{', only_waits=True' if name.startswith('wait') else ''})"
    if any(each.kind is each.VAR_KEYWORD for each in inspect.signature(method).parameters.values()):
        twin += "  # type: ignore[arg-type]  # an option could be called `self`"
    return f"    {name} = {twin}\n"


def twin_of_class(name, owner, without=()):
    methods = [(name, each) for name, each in surface.methods(owner).items() if name not in without]
    return f"class {name}(Facade[{owner.__name__}]):\n" + "".join(twin_of_method(owner, *each) for each in methods)


def async_twin():
    namespaces = surface.namespaces()
    returned = [surface.handle_from(each) for owner in namespaces.values() for each in surface.methods(owner).values()]
    owners = [*dict.fromkeys(filter(None, returned)), *namespaces.values()]
    return "".join(
        [
            "from stead.desktopnode.asynchronous.streams import streamed\n",
            "from stead.desktopnode.asynchronous.workers import Facade, Workers, awaitable, returning\n",
            *(f"from {each.__module__} import {each.__name__}\n" for each in (*owners, surface.DesktopNode)),
            *(twin_of_class(f"Async{each.__name__}", each) for each in owners),
            twin_of_class("AsyncNamespaces", surface.DesktopNode, without=_NOT_TWINNED),
            "    def __init__(self, blocking: DesktopNode, workers: Workers) -> None:\n",
            "        super().__init__(blocking, workers)\n",
            *(
                f"        self.{name} = Async{each.__name__}(blocking.{name}, workers)\n"
                for name, each in namespaces.items()
            ),
        ]
    )


def lazy_names():
    by_module = defaultdict(list)
    for name, (module, _) in surface.exports().items():
        by_module[module.removeprefix("stead.")].append(name)
    rows = [row(module, " ".join(names)) for module, names in sorted(by_module.items())]
    return (
        f"_NAMES_BY_MODULE = {{{''.join(rows)}}}\n"
        "_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}\n"
        "__all__ = sorted(_MODULES)\n"
    )


def row(module, names):
    """The formatter does not break a string that is too long."""
    if len(line := f"    {module!r}: {names!r},") <= 120:
        return line
    return f"{module!r}: ({' '.join(map(repr, textwrap.wrap(names, 108, drop_whitespace=False)))}),"


def stub():
    """Every class of the errors' module is public, so those need no listing."""
    whole = surface.errors.__name__
    named = [
        f"from {module} import {name} as {name}\n" for name, (module, _) in surface.exports().items() if module != whole
    ]
    return f"{''.join(named)}from {whole} import *  # noqa: F403\n__version__: str\n"


def command_modules():
    """Each module below cli/ that has an `app`, in the order of the help."""
    prefix = f"{cli.__name__}."
    modules = [importlib.import_module(each.name) for each in pkgutil.walk_packages(cli.__path__, prefix)]
    order = [name for names in SECTIONS.values() for name in names]

    def first_place(module):
        commands = typer.main.get_command(build_app([module])).commands
        return min((order.index(name) for name in commands if name in order), default=len(order))

    return sorted((each.__name__.removeprefix(prefix) for each in modules if hasattr(each, "app")), key=first_place)


def command_catalog(modules):
    names = {module: tuple(typer.main.get_command(build_app([module])).commands) for module in modules}
    root = typer.main.get_command(build_app(modules))
    parameters = [each for _, command in reference.leaf_commands(root, []) for each in command.params]
    take_paths = {name for each in parameters if each.metavar in ("PATH", "FOLDER") for name in each.opts}
    return (
        f"COMMANDS = {{{''.join(f'{module!r}: {each!r},' for module, each in names.items())}}}\n"
        f"HIDDEN = {[name for name, each in root.commands.items() if each.hidden]}\n"
        f"PATH_OPTIONS = {sorted(name[2:] for name in take_paths if name.startswith('--'))}\n"
    )
