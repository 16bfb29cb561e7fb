"""Reading refs, HEAD and settings: in this process where libgit2 gets it right, and by the git command elsewhere."""

import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TypeVar

from stead.hostnode.git.checkout import Checkout, has_reftable
from stead.hostnode.git.readers.by_command import CommandBackend, detached_head, head_target
from stead.hostnode.git.readers.config import ConfigCache, Settings, last_value
from stead.hostnode.git.readers.in_process import LibraryBackend
from stead.hostnode.git.readers.parsing import OBJECT_ID
from stead.hostnode.machine.disk import read_if_there, stat_if_there
from stead.messages.branch import BRANCHES as BRANCHES
from stead.messages.branch import REMOTES as REMOTES
from stead.messages.errors import GitFailed

TAGS = "refs/tags/"
_LAYOUT_FILES = ("packed-refs", "config", "shallow", "info/grafts", "refs/replace")

T = TypeVar("T")
FileVersion = tuple[int, int, int, int] | None


class Backend(Protocol):
    def refs(self, prefix: str) -> dict[str, str]: ...
    def resolve(self, name: str) -> str | None: ...
    def target(self, name: str) -> str | None: ...
    def ahead_behind(self, commit: str, base: str) -> tuple[int, int]: ...
    def raw_commit(self, commit: str) -> bytes: ...


class RefReader:
    """Thread-safe and always current. A failure raises, so an empty answer is proof."""

    def __init__(self, common_dir: Path) -> None:
        self.common_dir = common_dir
        self._config = ConfigCache(common_dir)
        self._lock = threading.Lock()
        self._opened: tuple[list[FileVersion], Backend] | None = None

    def refs(self, prefix: str = "refs/") -> dict[str, str]:
        """Full names to object ids, under a prefix that ends with a slash."""
        return self._read(lambda backend: backend.refs(prefix))

    def branches(self) -> dict[str, str]:
        return branches_in(self.refs(BRANCHES))

    def resolve(self, name: str) -> str | None:
        """The object that a full ref name points at, which for an annotated tag is the tag."""
        if not name.startswith("refs/") or "\0" in name or "//" in name:
            return None
        return self._read(lambda backend: backend.resolve(name))

    def target(self, name: str) -> str | None:
        """The ref that a symbolic ref leads to. None for any other, and for one that leads nowhere."""
        return self._read(lambda backend: backend.target(name))

    def head(self, checkout: Checkout, known_refs: Mapping[str, str] | None = None) -> tuple[str | None, str | None]:
        """The branch, None if detached, and the commit, None before the first. `known_refs` saves a look-up."""
        name = head_target(checkout.admin_dir)
        if not name and OBJECT_ID.fullmatch(detached := detached_head(checkout.admin_dir)):
            return None, detached
        name = name or head_target(checkout.admin_dir)  # a switch may have come between the two
        if not name.startswith("refs/"):
            raise GitFailed(f"{checkout.admin_dir / 'HEAD'} is damaged.")
        commit = (known_refs or {}).get(name) or self.resolve(name)
        if commit is None and (self.common_dir / name).is_file() and (commit := self.resolve(name)) is None:
            raise GitFailed(f"{self.common_dir / name} is damaged.")
        return name.removeprefix(BRANCHES), commit

    def ahead_behind(self, commit: str, base: str) -> tuple[int, int]:
        """Both are full object ids."""
        return (0, 0) if commit == base else self._read(lambda backend: backend.ahead_behind(commit, base))

    def holds(self, tip: str, commit: str) -> bool:
        """Whether `commit` is `tip` or one of its ancestors. Both must exist."""
        return not self.ahead_behind(commit, tip)[0]

    def raw_commit(self, commit: str) -> bytes:
        """As `git cat-file commit` prints it. `commit` is a full object id."""
        return self._read(lambda backend: backend.raw_commit(commit))

    def tree_of(self, commit: str) -> str:
        return self.raw_commit(commit).partition(b"\n")[0].removeprefix(b"tree ").decode()

    def config(self, key: str) -> str | None:
        return last_value(self.settings(), key)

    def object_format(self) -> str:
        return self.config("extensions.objectFormat") or "sha1"

    def settings(self) -> Settings:
        return self._config.read()

    def _read(self, question: Callable[[Backend], T]) -> T:
        while True:
            version, backend = self._backend()
            try:
                answer = question(backend)
            except GitFailed:
                if isinstance(backend, CommandBackend):
                    raise
                answer = question(CommandBackend(self.common_dir))
            # libgit2 can miss a ref that is being packed, and finds no refs in a repository that has gone.
            if self._version() == version:
                return answer

    def _backend(self) -> tuple[list[FileVersion], Backend]:
        version = self._version()
        with self._lock:
            if self._opened is None or self._opened[0] != version:
                self._opened = version, choose_backend(self.common_dir)
            return self._opened

    def _version(self) -> list[FileVersion]:
        os.lstat(f"{self.common_dir}/HEAD")
        for folder in ("refs", "refs/heads"):
            # Both back ends take a folder that they may not read for an empty one.
            with suppress(FileNotFoundError, NotADirectoryError):
                os.scandir(f"{self.common_dir}/{folder}").close()
        return [file_version(f"{self.common_dir}/{name}") for name in _LAYOUT_FILES]


def choose_backend(common_dir: Path) -> Backend:
    """libgit2 refuses formats that it does not know, such as SHA-256, but would silently ignore replaced commits."""
    with suppress(GitFailed):
        if not has_reftable(common_dir) and not _rewrites_history(common_dir):
            return LibraryBackend(common_dir)
    return CommandBackend(common_dir)


def branches_in(refs: Mapping[str, str]) -> dict[str, str]:
    return {name.removeprefix(BRANCHES): tip for name, tip in refs.items() if name.startswith(BRANCHES)}


def short_name(ref: str) -> str:
    """`main` or `origin/main`. Anything else stays as it is."""
    return ref.removeprefix(BRANCHES if ref.startswith(BRANCHES) else REMOTES)


def file_version(path: str | Path) -> FileVersion:
    stat = stat_if_there(path, follow_symlinks=True)
    return (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) if stat else None


def _rewrites_history(common_dir: Path) -> bool:
    packed = b" refs/replace/" in read_if_there(common_dir / "packed-refs")
    return packed or (common_dir / "info/grafts").exists() or any(common_dir.glob("refs/replace/*"))
