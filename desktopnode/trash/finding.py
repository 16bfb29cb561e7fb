"""Finds the deleted thing that a NAME means."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from stead.desktopnode.naming.resolver import among, resolve
from stead.desktopnode.trash.item import TrashItem
from stead.messages.naming import is_id_prefix
from stead.messages.subjects import LOCAL_HOST

T = TypeVar("T")


class Aliases(NamedTuple, Generic[T]):
    """What something deleted can be asked for by, and the `answer` to give then."""

    answer: T
    host: str | None
    project: str | None
    deleted_at: float
    ids: tuple[str | None, ...]
    names: tuple[str | None, ...]
    path: str | None = None
    branches: tuple[str | None, ...] = ()

    @classmethod
    def of(cls, item: TrashItem, answer: T) -> Aliases[T]:
        ids, branches = (item.id, item.workspace_id), (item.branch, item.deleted_branch)
        return cls(answer, item.host, item.project, item.deleted_at.timestamp(), ids, (item.name,), item.path, branches)

    def has_path(self, text: str) -> bool:
        if self.host != LOCAL_HOST or "\0" in text or not text:
            return self.path == text.rstrip("/")
        return self.path == os.path.realpath(os.path.expanduser(text))


def best_match(name: str, candidates: Sequence[Aliases[T]]) -> T | None:
    found = resolve(
        name,
        among(candidates, lambda each, text: text in each.ids or text in each.names),
        among(candidates, lambda each, text: each.has_path(text) or text in each.branches),
        among(candidates, lambda each, text: any(is_id_prefix(text, full) for full in each.ids if full)),
    )
    return max(found, key=lambda each: each.deleted_at).answer if found else None
