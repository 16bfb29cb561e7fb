"""Refs read by libgit2, which starts no process."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pygit2
from pygit2.enums import RepositoryOpenFlag

from stead.messages.errors import GitFailed

_OBJECT_CACHE_BYTES = 8 << 20  # libgit2's default is 256 MiB
_MAPPED_PACK_BYTES = 32 << 20
_PACK_WINDOW_BYTES = 4 << 20
_OPEN_PACKS = 32


def limit_library_memory() -> None:
    """Libgit2's limits hold for a whole process, so a host inside an app leaves them alone."""
    pygit2.settings.cache_max_size(_OBJECT_CACHE_BYTES)
    pygit2.settings.mwindow_mapped_limit = _MAPPED_PACK_BYTES
    pygit2.settings.mwindow_size = _PACK_WINDOW_BYTES


def limit_open_packs() -> None:
    """Libgit2 would keep each pack open that it has read. An app's own limit stays."""
    if not pygit2.settings.mwindow_file_limit:
        pygit2.settings.mwindow_file_limit = _OPEN_PACKS


class LibraryBackend:
    """Every call into libgit2 here is either short or releases the GIL."""

    def __init__(self, common_dir: Path) -> None:
        self._common_dir = common_dir
        self._lock = threading.Lock()
        with self._reading():
            # Always the common folder: through a linked worktree, libgit2 misses a shallow clone's boundary.
            self._repository = pygit2.Repository(str(common_dir), RepositoryOpenFlag.NO_SEARCH)

    def refs(self, prefix: str) -> dict[str, str]:
        tips = {}
        with self._reading():
            for reference in self._repository.references.iterator():
                name = os.fsdecode(reference.raw_name)
                if name.startswith(prefix):
                    with suppress(KeyError):  # a symbolic ref to nothing
                        tips[name] = _tip(reference)
        return tips

    def resolve(self, name: str) -> str | None:
        with self._reading():
            try:
                return _tip(self._repository.lookup_reference(name))
            except (KeyError, pygit2.InvalidSpecError):
                return None

    def target(self, name: str) -> str | None:
        with self._reading():
            try:
                found = os.fsdecode(self._repository.lookup_reference(name).resolve().raw_name)
            except (KeyError, pygit2.InvalidSpecError):
                return None
        return found if found != name else None

    def ahead_behind(self, commit: str, base: str) -> tuple[int, int]:
        """By two walks: libgit2's own count is wrong where commits share a date, as they do after a rebase."""
        with self._reading():
            return self._count(commit, hidden=base), self._count(base, hidden=commit)

    def raw_commit(self, commit: str) -> bytes:
        with self._reading():
            return self._repository[commit].peel(pygit2.Commit).read_raw()

    def _count(self, tip: str, hidden: str) -> int:
        walker = self._repository.walk(tip)
        walker.hide(hidden)
        return sum(1 for _ in walker)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (pygit2.GitError, KeyError, ValueError, OSError) as error:
                raise GitFailed(f"{self._common_dir} cannot be read: {error}") from error


def _tip(reference: pygit2.Reference) -> str:
    target = reference.raw_target
    return str(target if isinstance(target, pygit2.Oid) else reference.resolve().target)
