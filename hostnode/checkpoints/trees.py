"""Git trees: looking a path up, comparing two, and rewriting only those above what changed."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from stead.hostnode.checkpoints.loose import LooseObjects

FOLDER, FILE, PROGRAM, LINK, SUBMODULE = 0o40000, 0o100644, 0o100755, 0o120000, 0o160000
_CACHED_ROWS = 20_000
_ALWAYS_CACHED_TREES = 16
_CACHED_FOLDERS = 16  # paths mostly come in order, so the next one is in the same folder


class Entry(NamedTuple):
    mode: int
    oid: str


class Difference(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None


# Each entry as it is stored, by its name. A folder's name ends with a slash, which gives git's order.
_Rows = dict[bytes, bytes]


class Trees:
    """For one thread at a time. A path names a file, a link or a submodule, never a folder."""

    def __init__(self, objects: LooseObjects) -> None:
        self._objects = objects
        self.empty = objects.id_of("tree", b"")
        self._id_bytes = len(self.empty) // 2
        self._row = re.compile(rb"((\d+) ([^\0]+)\0.{%d})" % self._id_bytes, re.DOTALL)
        self._cache: dict[str, _Rows] = {}
        self._cached_rows = 0
        self.of_commit = lru_cache(8)(self._of_commit)
        self.folder = lru_cache(_CACHED_FOLDERS)(self._folder)

    def entry(self, tree: str, path: str) -> Entry | None:
        folder, _, name = path.rpartition("/")
        holder = self.folder(tree, folder)
        return self._entry(self._rows(holder).get(os.fsencode(name))) if holder else None

    def differences(self, old: str, new: str, prefix: str = "") -> Iterator[Difference]:
        if old == new:
            return
        before, after = self._rows(old), self._rows(new)
        for name in sorted({name for name, _ in before.items() ^ after.items()}):
            path, sides = prefix + os.fsdecode(name), (self._entry(before.get(name)), self._entry(after.get(name)))
            if name.endswith(b"/"):
                one, other = (side.oid if side else self.empty for side in sides)
                yield from self.differences(one, other, path)
            else:
                yield Difference(path, *sides)

    def edit(self, tree: str, edits: Mapping[str, Entry | None]) -> str:
        """None removes a path. A file takes the place of a folder of its name, and the other way round."""
        return self._edit(tree, {os.fsencode(path): entry for path, entry in edits.items()})

    def forget(self) -> None:
        self._cache, self._cached_rows = {}, 0

    def _folder(self, tree: str, path: str) -> str | None:
        for name in os.fsencode(path).split(b"/") if path else ():
            if (row := self._rows(tree).get(name + b"/")) is None:
                return None
            tree = row[-self._id_bytes :].hex()
        return tree

    def _edit(self, tree: str, edits: dict[bytes, Entry | None]) -> str:
        before = self._rows(tree)
        rows, below = dict(before), dict[bytes, dict[bytes, Entry | None]]()
        for path, entry in edits.items():
            name, slash, rest = path.partition(b"/")
            if slash:
                below.setdefault(name, {})[rest] = entry
            elif entry:
                rows[name] = _row(name, entry)
                rows.pop(name + b"/", None)
            else:
                rows.pop(name, None)
        for name, inner in below.items():
            old = self._entry(rows.get(name + b"/"))
            if (new := self._edit(old.oid if old else self.empty, inner)) == self.empty:
                rows.pop(name + b"/", None)
            else:
                rows[name + b"/"] = _row(name, Entry(FOLDER, new))
                rows.pop(name, None)
        if rows == before:
            return tree
        if not rows:
            return self.empty
        oid = self._objects.write("tree", b"".join(map(rows.__getitem__, sorted(rows))))
        self._remember(oid, rows)
        return oid

    def _rows(self, tree: str) -> _Rows:
        if tree == self.empty:
            return {}
        if (rows := self._cache.get(tree)) is None:
            found = self._row.findall(self._objects.read(tree))
            rows = {name + b"/" if mode.endswith(b"40000") else name: row for row, mode, name in found}
        self._remember(tree, rows)
        return rows

    def _remember(self, tree: str, rows: _Rows) -> None:
        if self._cache.pop(tree, None) is None:
            self._cached_rows += len(rows)
        self._cache[tree] = rows
        while self._cached_rows > _CACHED_ROWS and len(self._cache) > _ALWAYS_CACHED_TREES:
            self._cached_rows -= len(self._cache.pop(next(iter(self._cache))))

    def _entry(self, row: bytes | None) -> Entry | None:
        return Entry(int(row[: row.index(b" ")], 8), row[-self._id_bytes :].hex()) if row else None

    def _of_commit(self, commit: str | None) -> str:
        return self._objects.read(commit).split(maxsplit=2)[1].decode() if commit else self.empty


def _row(name: bytes, entry: Entry) -> bytes:
    return b"%o %s\0%s" % (entry.mode, name, bytes.fromhex(entry.oid))
