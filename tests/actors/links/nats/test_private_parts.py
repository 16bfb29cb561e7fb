"""Stead uses a few private parts of nats-py. An override of one that was renamed would be ignored in silence."""

import ast
import asyncio
import inspect
from pathlib import Path

from nats.aio.client import Client

import stead.actors.links.nats

MODULES = [ast.parse(path.read_text()) for path in Path(stead.actors.links.nats.__file__).parent.rglob("*.py")]
NODES = [node for module in MODULES for node in ast.walk(module)]
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def from_nats():
    imports = (node for node in NODES if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "nats")
    return {alias.asname or alias.name for node in imports for alias in node.names}


def private_names_that_are_not_ours():
    """All that the source names, but for what a class of Stead's alone keeps on `self`."""
    own, names = set(), {name for name in from_nats() if is_private(name)}
    for node in NODES:
        if isinstance(node, ast.ClassDef):
            if any(ast.unparse(base).split(".")[0] in {"nats", *from_nats()} for base in node.bases):
                names |= {each.name for each in node.body if isinstance(each, FUNCTIONS)}
            else:
                attributes = (each for each in ast.walk(node) if isinstance(each, ast.Attribute))
                own |= {each for each in attributes if ast.unparse(each.value) == "self"}
    for node in NODES:
        if isinstance(node, ast.Attribute) and node not in own:
            names.add(node.attr)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr", "setattr"):
            names.add(ast.literal_eval(node.args[1]))
    return set(filter(is_private, names))


def test_every_private_part_that_the_source_names_is_on_a_connected_client(broker):
    async def check():
        client = Client()
        await client.connect(broker.url)
        try:
            subscription = await client.subscribe("subject")
            owners = {
                "_id": subscription,
                "_io_reader": client._transport,
                "_io_writer": client._transport,
                "_limit": client._transport._io_reader,
                "_process_msg": client,
                "_server_info": client,
                "_transport": client,
            }
            assert private_names_that_are_not_ours() == owners.keys(), "Name the owner of each private part here."
            assert [name for name, owner in owners.items() if getattr(owner, name, None) is None] == []
            assert isinstance(client._transport._io_writer, asyncio.StreamWriter)
        finally:
            await client.close()

    asyncio.run(check())


def test_an_override_takes_what_the_method_of_nats_py_takes():
    names = private_names_that_are_not_ours()
    methods = [node for node in NODES if isinstance(node, FUNCTIONS) and node.name in names]
    assert methods
    for method in methods:
        inherited = getattr(Client, method.name)
        assert [each.arg for each in method.args.args] == list(inspect.signature(inherited).parameters)
        assert isinstance(method, ast.AsyncFunctionDef) == inspect.iscoroutinefunction(inherited)
