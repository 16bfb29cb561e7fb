"""What a kind of resource is made of: a record and its verbs. Both nodes share this part of a definition."""

import re
import sys
from collections import Counter
from collections.abc import Iterable
from functools import cache
from types import ModuleType
from typing import Any, ClassVar, Generic, TypeVar, get_args

import msgspec

from stead.messages.errors import InvalidDefinition, InvalidInput
from stead.messages.status import StatusSet

R = TypeVar("R")
B = TypeVar("B", bound=msgspec.Struct)

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_id(text: str) -> bool:
    return bool(_UUID.fullmatch(text))


def check_id(resource_id: str) -> str:
    """Ids become folder and ref names on the host, so nothing but a UUID passes."""
    if not is_id(resource_id):
        raise InvalidInput(f"{resource_id[:80]!r} is not a UUID.")
    return resource_id


class Verb(msgspec.Struct, Generic[R], frozen=True):
    """A request whose result has type R. A host runs it at most once, however often it arrives."""

    verb: ClassVar[str]
    needs_caller: ClassVar[bool] = True  # false for a frequent verb that starts no program, to keep it small
    leads_background: ClassVar[bool] = True  # whether work that nobody waits for then acts as its caller
    # Its fields that stand in for those of the request's caller. They are all that 0.1 sends or reads.
    caller_fields: ClassVar[tuple[str, ...]] = ()


class Repeatable(Verb[R], frozen=True):
    """Harmless to repeat, and writes no record. So the host keeps no result, and no caller waits for the mirror."""


class Query(Repeatable[R], frozen=True):
    """A verb that only reads. The host may run it again if the request is repeated."""


class Mutation(Verb[R], frozen=True):
    """A verb about one resource. If it fails, the outcome is written on that resource's record."""

    id: str


class Deletion(Mutation[None], frozen=True):
    """What a tombstone freezes. It must be idempotent, and succeed only when the resource is gone."""


@cache
def result_type(verb_type: type[Verb[Any]]) -> Any:
    for ancestor in verb_type.__mro__:
        for base in ancestor.__dict__.get("__orig_bases__", ()):
            if (arguments := get_args(base)) and not isinstance(arguments[0], TypeVar):
                return arguments[0]
    raise InvalidDefinition(f"{verb_type.__name__} does not name its result type.")


def verbs_in(*module_names: str) -> list[type[Verb[Any]]]:
    """Every verb that those modules have defined so far."""
    return [
        each
        for name in module_names
        for each in vars(sys.modules[name]).values()
        if isinstance(each, type) and issubclass(each, Verb) and each.__module__ == name
    ]


class Kind(Generic[B]):
    """With `statuses`, the host's registry holds each change of the record's `status` to that table."""

    def __init__(
        self, name: str, record: type[B], verbs: Iterable[type[Verb[Any]]], statuses: StatusSet[Any] | None = None
    ) -> None:
        self.name = name
        self.record = record
        self.verbs = tuple(verbs)
        self.statuses = statuses


def with_verbs_of(kind: Kind[B], *features: ModuleType) -> Kind[B]:
    """For a host half. A desktop needs no list of those verbs, so a command loads only the modules that it uses."""
    return Kind(kind.name, kind.record, [*kind.verbs, *verbs_in(*(each.__name__ for each in features))], kind.statuses)


def check_kinds(kinds: Iterable[Kind[Any]]) -> None:
    names: Counter[str] = Counter()
    for kind in kinds:
        if not any(issubclass(verb, Deletion) for verb in kind.verbs):
            raise InvalidDefinition(f"The kind {kind.name!r} has no Deletion among its verbs.")
        names[f"kind {kind.name!r}"] += 1
        for verb in kind.verbs:
            if "verb" not in verb.__dict__:
                raise InvalidDefinition(f"{verb.__name__} of the kind {kind.name!r} does not set `verb`.")
            result_type(verb)
            names[f"verb {verb.verb!r}"] += 1
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InvalidDefinition(f"Defined twice: {', '.join(repeated)}.")
