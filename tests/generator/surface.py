"""Finds the public API by reflection. It imports no generated code, so it works while that is stale."""

import ast
import enum
import inspect
import pkgutil
import sys
import tempfile
import typing
from collections.abc import Iterator
from functools import cache, cached_property

import msgspec

from stead.desktopnode.node import DesktopNode
from stead.messages import errors

# What an app starts from. Every type that these and the namespaces reach is exported too, and so is every error.
ROOTS = [
    "stead._reporting.report",
    "stead._reporting.report_said",
    "stead.actors.keys.KeyType",
    "stead.actors.links.nats.loading.load_access",
    "stead.actors.links.nats.joining.join",
    "stead.actors.links.nats.joining.read_token",
    "stead.desktopnode.asynchronous.node.AsyncDesktopNode",
    "stead.desktopnode.broker.broker.Broker",
    "stead.desktopnode.conversations.transcript.MAX_MESSAGE_CHARS",
    "stead.desktopnode.events.changes.Change",
    "stead.desktopnode.events.changes.Event",
    "stead.desktopnode.events.overview.Overview",
    "stead.desktopnode.node.DesktopNode",
    "stead.hostnode.daemon.node.HostNode",
    "stead.hostnode.on_demand.serve_on_demand",
    "stead.hostnode.runtime.definition.HostContext",
    "stead.hostnode.runtime.definition.Then",
    "stead.hostnode.runtime.definition.handles",
    "stead.messages.kinds.Mutation",
    "stead.messages.kinds.Query",
    "stead.messages.status.PRESENCES",
    "stead.messages.status.worst",
]
# The other classes come from the library, so their constructors are its own business.
BUILT_BY_APPS = {"Broker", "Kind", "Overview", "Route", "Then"}
# Public only because the node's own parts call them.
NOT_FOR_APPS = {
    "DesktopNode": {"core"},
    "DesktopHalf": {"lasting_options", "recall"},
    "HostContext": {"periodic", "on_stopping"},
    "Verb": {"needs_caller", "leads_background", "caller_fields"},
}


def is_ours(thing):
    return isinstance(thing, type) and thing.__module__.startswith("stead.")


def is_data(owner):
    return issubclass(owner, msgspec.Struct | tuple | enum.Enum | Exception)


@cache
def names_in(module_name):
    """A module's globals as a type checker sees them, with what it imports under TYPE_CHECKING."""
    module = sys.modules[module_name]
    names = dict(vars(module))
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            exec(compile(ast.Module(node.body, []), module.__file__, "exec"), names)
    return names


def hints(function):
    function = inspect.unwrap(function)
    return typing.get_type_hints(function, names_in(function.__module__))


def hidden_in(owner):
    return {name for base in owner.__mro__ for name in NOT_FOR_APPS.get(base.__name__, ())}


def members(owner):
    """What the class and its Stead bases define without an underscore, in the order of the source."""
    found = {name: each for base in owner.__mro__[::-1] if is_ours(base) for name, each in vars(base).items()}
    hidden = hidden_in(owner)
    return {name: each for name, each in found.items() if not name.startswith("_") and name not in hidden}


def methods(owner):
    """Leaves out the class and static methods of plain data, with which the library builds it."""
    found = {name: each if is_data(owner) else getattr(each, "__func__", each) for name, each in members(owner).items()}
    return {name: each for name, each in found.items() if inspect.isfunction(each)}


def fields(owner):
    """The types of its declared attributes and its properties."""
    declared = {}
    for base in filter(is_ours, owner.__mro__[::-1]):
        own = type("Own", (), {"__annotations__": inspect.get_annotations(base)})
        declared |= typing.get_type_hints(own, names_in(base.__module__), {})
    for name, each in members(owner).items():
        if isinstance(each, property | cached_property):
            declared[name] = hints(each.fget if isinstance(each, property) else each.func)["return"]
    hidden = {*hidden_in(owner), *(namespaces() if owner is DesktopNode else ())}
    return {name: each for name, each in declared.items() if not name.startswith("_") and name not in hidden}


@cache
def namespaces():
    """The class of each, by its name on the node."""
    with tempfile.TemporaryDirectory() as home, DesktopNode.open(home, connect=False, local_host=False) as desk:
        others = {"home", *NOT_FOR_APPS["DesktopNode"], *methods(DesktopNode)}
        return {name: type(getattr(desk, name)) for name in dir(desk) if name[0] != "_" and name not in others}


def is_stream(method):
    return typing.get_origin(hints(method)["return"]) is Iterator


def handle_from(method):
    """The class that it returns, if that is no plain data but an object whose own calls may block."""
    result = hints(method)["return"]
    return result if is_ours(result) and not is_data(result) else None


def classes_in(hint):
    if is_ours(origin := typing.get_origin(hint) or hint):
        yield origin
    for argument in hint if isinstance(hint, list) else typing.get_args(hint):
        yield from classes_in(argument)


def calls(owner):
    """Its methods, and its constructor if apps use that."""
    return ({"__init__": owner.__init__} if owner.__name__ in BUILT_BY_APPS else {}) | methods(owner)


def reached_from(thing):
    if inspect.isfunction(thing):
        used = hints(thing).values()
    elif is_ours(thing):
        used = [*fields(thing).values(), *(hint for each in calls(thing).values() for hint in hints(each).values())]
    else:
        used = [thing]
    return [each for hint in used for each in classes_in(hint)]


@cache
def exports():
    """Each name of `stead`, with the module that defines it and its value."""
    found = {path.rpartition(".")[2]: (path.rpartition(".")[0], pkgutil.resolve_name(path)) for path in ROOTS}
    starts = [*(value for _, value in found.values()), *namespaces().values()]
    waiting = [each for start in starts for each in reached_from(start)]
    waiting += [each for each in vars(errors).values() if is_ours(each)]
    while waiting:
        each = waiting.pop()
        if each.__name__ not in found:
            found[each.__name__] = (each.__module__, each)
            waiting += reached_from(each)
        elif (other := found[each.__name__][1]) is not each:
            raise SystemExit(f"The public API reaches both {each} and {other}. Rename one.")
    return dict(sorted(found.items()))
