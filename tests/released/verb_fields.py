"""Prints each verb of whichever Stead is installed, with the names that its fields have on the wire."""

import importlib
import json
import pkgutil

import msgspec.inspect

import stead.messages
from stead.messages.kinds import Verb


def fields_of(info, prefix=""):
    """Those of the structs inside it too."""
    if isinstance(info, msgspec.inspect.StructType):
        for field in info.fields:
            yield prefix + field.encode_name
            yield from fields_of(field.type, f"{prefix}{field.encode_name}.")
    inner = [getattr(info, name) for name in ("type", "item_type", "value_type") if hasattr(info, name)]
    for each in (*inner, *getattr(info, "types", ()), *getattr(info, "item_types", ())):
        yield from fields_of(each, prefix)


def verb_fields():
    names = (module.name for module in pkgutil.walk_packages(stead.messages.__path__, "stead.messages."))
    values = (value for name in names for value in vars(importlib.import_module(name)).values())
    verbs = (each for each in values if isinstance(each, type) and issubclass(each, Verb) and "verb" in vars(each))
    return {verb.verb: sorted(fields_of(msgspec.inspect.type_info(verb))) for verb in verbs}


if __name__ == "__main__":
    print(json.dumps(verb_fields()))
