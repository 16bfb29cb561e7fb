"""How a NAME that a user typed is read, and how the names that users give are checked."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from stead.messages.errors import Ambiguous, InvalidInput, TooLarge

T = TypeVar("T")

MAX_NAME_CHARS = 500
MIN_ID_PREFIX_CHARS = 4
_MAX_CANDIDATES_SHOWN = 20


class Reading(NamedTuple):
    host: str | None
    project: str | None
    name: str

    def admits(self, host: str | None, project: str | None) -> bool:
        return self.host in (None, host) and self.project in (None, project)


def readings(text: str) -> Iterator[Reading]:
    """The ways to take `host:project/name`, the most literal first, since a name may itself hold `:` or `/`."""
    host, colon, after_host = text.partition(":")
    for narrowed_host, rest in [(None, text), *([(host, after_host)] if colon else [])]:
        yield Reading(narrowed_host, None, rest)
        project, slash, name = rest.partition("/")
        if slash and project:
            yield Reading(narrowed_host, project, name)


def is_id_prefix(text: str, full_id: str) -> bool:
    return len(text) >= MIN_ID_PREFIX_CHARS and full_id.startswith(text)


def only(text: str, candidates: Sequence[T], describe: Callable[[T], str]) -> T:
    if len(candidates) > 1:
        lines = [f"  {describe(candidate)}" for candidate in candidates[:_MAX_CANDIDATES_SHOWN]]
        if len(candidates) > len(lines):
            lines.append(f"  and {len(candidates) - len(lines)} more")
        raise Ambiguous("\n".join([f"{text!r} could be any of these. Use the longer name or the id:", *lines]))
    return candidates[0]


def qualified(host: str | None, project: str | None, name: str) -> str:
    return f"{host + ':' if host else ''}{project + '/' if project else ''}{name}"


def checked_name(name: str, of: str) -> str:
    """Any text will do, short of a blank one."""
    if not name.strip() or "\0" in name:
        raise InvalidInput(f"The {of}'s name cannot be blank or hold a NUL character.")
    if len(name) > MAX_NAME_CHARS:
        raise TooLarge(f"The {of}'s name may have {MAX_NAME_CHARS} characters, and this has {len(name)}.")
    return name
