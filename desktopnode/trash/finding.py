"""Finds the deleted thing that a NAME means."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from stead.desktopnode.naming.names import is_id_prefix, readings
from stead.desktopnode.trash import TrashItem
from stead.messages.subjects import LOCAL_HOST

T = TypeVar("T")


class Clue(NamedTuple):
    """What something deleted can be asked for by."""

    host: str | None
    project: str | None
    deleted_at: float
    ids: tuple[str | None, ...]
    names: tuple[str | None, ...]
    path: str | None = None
    branches: tuple[str | None, ...] = ()

    @classmethod
    def of(cls, item: TrashItem) -> Clue:
        when, ids = item.deleted_at.timestamp(), (item.id, item.workspace_id)
        return cls(item.host, item.project, when, ids, (item.name,), item.path, (item.branch, item.deleted_branch))

    def has_path(self, text: str) -> bool:
        if self.host != LOCAL_HOST or "\0" in text or not text:
            return self.path == text.rstrip("/")
        return self.path == os.path.realpath(os.path.expanduser(text))


_WAYS_TO_MATCH: tuple[Callable[[Clue, str], bool], ...] = (
    lambda clue, text: text in clue.ids or text in clue.names,
    lambda clue, text: clue.has_path(text) or text in clue.branches,
    lambda clue, text: any(is_id_prefix(text, full) for full in clue.ids if full),
)


def best_match(name: str, candidates: Sequence[tuple[Clue, T]]) -> T | None:
    for matches in _WAYS_TO_MATCH:
        for reading in readings(name):
            admitted = (each for each in candidates if reading.admits(each[0].host, each[0].project))
            if found := [each for each in admitted if matches(each[0], reading.name)]:
                return max(found, key=lambda each: each[0].deleted_at)[1]
    return None
