"""Which part of a working tree to ask git about. Paths are relative to its root, which is the empty path."""

import os
from collections.abc import Callable, Container, Iterable, Iterator
from pathlib import Path

ROOT = ""
EVERYTHING = frozenset({ROOT})
_MAX_PATHS = 16  # git compares every index entry with every path that it is given


def parent_of(path: str) -> str:
    return path.rpartition("/")[0]


def child_of(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def ancestors_of(path: str) -> Iterator[str]:
    """From the top down, without the root."""
    end = path.find("/")
    while end != -1:
        yield path[:end]
        end = path.find("/", end + 1)


def is_worktree_path(path: str) -> bool:
    """Whether git could hold a file there: it leads neither outside nor into an admin folder."""
    return "\0" not in path and {"", ".", "..", ".git"}.isdisjoint(path.lower().split("/"))


def outermost(paths: Iterable[str]) -> frozenset[str]:
    paths = frozenset(paths)
    if ROOT in paths:
        return EVERYTHING
    covered = {folder for folder in set(map(parent_of, paths)) if not paths.isdisjoint(ancestors_of(f"{folder}/"))}
    return frozenset(path for path in paths if parent_of(path) not in covered) if covered else paths


def within(scope: frozenset[str]) -> Callable[[str], bool]:
    if ROOT in scope:
        return lambda path: True
    if len(scope) > _MAX_PATHS:
        return lambda path: path in scope or not scope.isdisjoint(ancestors_of(path))
    prefixes = tuple(f"{path}/" for path in scope)
    return lambda path: path in scope or path.startswith(prefixes)


def few(paths: Iterable[str]) -> frozenset[str]:
    """A scope that covers the paths and is short enough to be quick."""
    scope = outermost(paths)
    while len(scope) > _MAX_PATHS:
        deepest = max(path.count("/") for path in scope)
        scope = outermost(parent_of(path) if path.count("/") == deepest else path for path in scope)
    return scope


def reachable(root: Path, path: str, ignored: Container[str]) -> str:
    """The path, or its first ancestor that git would not enter as an ordinary folder when it scans the whole tree."""
    for ancestor in ancestors_of(path):
        place = f"{root}/{ancestor}"
        if f"{ancestor}/" in ignored or os.path.islink(place) or not os.path.isdir(place):
            return ancestor
        if os.path.lexists(f"{place}/.git"):
            return ancestor
    return path


def pathspec(scope: frozenset[str]) -> list[str]:
    return ["--", *sorted(scope - EVERYTHING)]
