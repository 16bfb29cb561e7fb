"""Resolves a NAME that a user typed. Each kind of thing only lists its ways to match, the strongest first."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

import msgspec

from stead.messages.errors import Ambiguous
from stead.messages.naming import MIN_ID_PREFIX_CHARS

_MAX_CANDIDATES_SHOWN = 20
# How a character prints where the output's encoding lacks it. A name that was copied from there is still found.
_ESCAPE = re.compile(r"\\(x[89a-f][0-9a-f]|u(?!d[89a-f]|00)[0-9a-f]{4}|U00(0[1-9a-f]|10)[0-9a-f]{4})")


class _Placed(Protocol):
    @property
    def host(self) -> str | None: ...
    @property
    def project(self) -> str | None: ...


T = TypeVar("T")
P = TypeVar("P", bound=_Placed)


class Reading(msgspec.Struct, frozen=True):
    host: str | None
    project: str | None
    name: str

    def admits(self, host: str | None, project: str | None) -> bool:
        return self.host in (None, host) and self.project in (None, project)


Way = Callable[[Reading], Iterable[T]]


def resolve(text: str, *ways: Way[T]) -> list[T]:
    """What the first way that finds anything finds, under the most literal reading for which it does."""
    spellings = dict.fromkeys([text, _ESCAPE.sub(lambda match: chr(int(match[0][2:], 16)), text)])
    found_by = ([*way(reading)] for spelling in spellings for way in ways for reading in _readings(spelling))
    return next(filter(None, found_by), [])


def literally(look_up: Callable[[str], Iterable[T]]) -> Way[T]:
    """A way that takes the whole text as the name."""
    return lambda reading: look_up(reading.name) if reading.admits(None, None) else ()


def narrowed(look_up: Callable[[str], Iterable[P]]) -> Way[P]:
    """A way that `host:project/` narrows."""
    return lambda reading: (each for each in look_up(reading.name) if reading.admits(each.host, each.project))


def among(candidates: Sequence[P], matches: Callable[[P, str], bool]) -> Way[P]:
    return narrowed(lambda name: (each for each in candidates if matches(each, name)))


def by_id_prefix(look_up: Callable[[str], Iterable[T]]) -> Way[T]:
    return literally(lambda text: look_up(text) if len(text) >= MIN_ID_PREFIX_CHARS else ())


def only(text: str, candidates: Sequence[T], describe: Callable[[T], str]) -> T:
    if len(candidates) > 1:
        lines = [f"  {describe(candidate)}" for candidate in candidates[:_MAX_CANDIDATES_SHOWN]]
        if len(candidates) > len(lines):
            lines.append(f"  and {len(candidates) - len(lines)} more")
        raise Ambiguous("\n".join([f"{text!r} could be any of these. Use the longer name or the id:", *lines]))
    return candidates[0]


def qualified(host: str | None, project: str | None, name: str) -> str:
    return f"{host + ':' if host else ''}{project + '/' if project else ''}{name}"


def _readings(text: str) -> Iterator[Reading]:
    """The ways to take `host:project/name`, the most literal first, since a name may itself hold `:` or `/`."""
    host, colon, after_host = text.partition(":")
    for narrowed_host, rest in [(None, text), *([(host, after_host)] if colon else [])]:
        yield Reading(narrowed_host, None, rest)
        project, slash, name = rest.partition("/")
        if slash and project:
            yield Reading(narrowed_host, project, name)
