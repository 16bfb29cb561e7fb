"""Reading and writing git objects in this process. The format is that of gitformat-loose(5)."""

import hashlib
import os
import time
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from stead.actors.state.home import flush_folder, flush_to_disk
from stead.hostnode.git.readers.parsing import parse_batch
from stead.hostnode.machine.disk import stat_if_there
from stead.hostnode.objects.plumbing import plumb
from stead.messages.errors import StoreCorrupt

if TYPE_CHECKING:
    import pygit2

_FASTEST = 1
_STORED = 0


class LooseObjects:
    """Writes to one folder, and reads from wherever a git with `environment` would. For one thread at a time."""

    def __init__(
        self,
        folder: Path,
        common_dir: Path,
        algorithm: str,
        environment: Callable[[], Mapping[str, str]],
        lender: Path | None = None,
    ) -> None:
        """`lender` is another object folder that is read often, and so without starting a git."""
        self._lender = lender
        self.folder = folder
        self.written_bytes = self.written_count = 0  # since packing began
        self._opened_at = time.time()
        self._common_dir = common_dir
        self._algorithm = algorithm
        self._environment = environment
        self._unflushed: set[str] = set()
        self._wanted: set[str] | None = None
        self._library: pygit2.Odb | None = None

    def id_of(self, kind: str, content: bytes) -> str:
        digest = hashlib.new(self._algorithm, _header(kind, content), usedforsecurity=False)
        digest.update(content)
        return digest.hexdigest()

    def write(self, kind: str, content: bytes, oid: str = "") -> str:
        """Also what the repository has, since nothing may hold it there."""
        file = self._file(oid := oid or self.id_of(kind, content))
        if not self._has(file):
            # A tree is mostly ids, which do not shrink. Packing it later as a delta is what saves space.
            packed = zlib.compress(_header(kind, content) + content, _STORED if kind == "tree" else _FASTEST)
            with suppress(FileExistsError):
                os.mkdir(os.path.dirname(file), 0o700)
            draft = f"{self.folder}/tmp_object"
            try:
                with open(draft, "wb") as opened:
                    opened.write(packed)
                os.rename(draft, file)
            except OSError:
                Path(draft).unlink(missing_ok=True)
                raise
            self.written_bytes += len(packed)
            self.written_count += 1
            self._unflushed.add(file)
        return oid

    def adopt(self, oids: Collection[str]) -> set[str]:
        """Answers for those that git wrote here, and returns the others."""
        here = {oid for oid in oids if self._has(self._file(oid))}
        self._unflushed.update(map(self._file, here))
        return set(oids) - here

    def read(self, oid: str) -> bytes:
        if (content := self.read_many({oid}).get(oid)) is None:
            raise StoreCorrupt(f"The git object {oid} is missing from {self._common_dir} and from {self.folder}.")
        return content

    def read_many(self, oids: set[str]) -> dict[str, bytes]:
        """Without those that this machine lacks."""
        found = {oid: content for oid in oids if (content := self._read_in_process(oid)) is not None}
        if rest := oids - found.keys():
            result = plumb(self._common_dir, "cat-file", "--batch", lines=rest, env=self._environment(), ok_codes=None)
            found |= {each.oid: each.content for each in parse_batch(result.stdout) if each}
        return found

    def unflushed(self) -> dict[str, str]:
        """The files that are not durable yet, with their ids."""
        return {file: "".join(file.rsplit("/", 2)[1:]) for file in self._unflushed if os.path.exists(file)}

    def flush(self) -> None:
        for file in (files := self.unflushed()):
            with open(file, "rb", buffering=0) as opened:
                flush_to_disk(opened.fileno())
        for folder in {*(Path(file).parent for file in files), self.folder} if files else ():
            flush_folder(folder)
        self._unflushed.clear()

    def has_loose_ones(self) -> bool:
        return any(len(name) == 2 for name in os.listdir(self.folder))

    def begin_packing(self) -> None:
        self.written_bytes = self.written_count = 0
        self._wanted = set()

    def end_packing(self) -> set[str]:
        """The files that were counted on meanwhile, and that the pack may lack."""
        wanted, self._wanted = self._wanted or set(), None
        return wanted

    def remove_empty_folders(self) -> None:
        for name in os.listdir(self.folder):
            if len(name) == 2:
                with suppress(OSError):
                    os.rmdir(self.folder / name)

    def close(self) -> None:
        """Lets go of the repository's packs."""
        self._library = None

    def _has(self, file: str) -> bool:
        """One that an earlier run left unflushed may have lost its content to a power cut."""
        if self._wanted is not None:
            self._wanted.add(file)
        if (found := stat_if_there(file)) is None:
            return False
        if found.st_mtime < self._opened_at:
            try:
                zlib.decompress(Path(file).read_bytes())
            except zlib.error:
                os.unlink(file)
                return False
            self._unflushed.add(file)
        return True

    def _read_in_process(self, oid: str) -> bytes | None:
        with suppress(FileNotFoundError, zlib.error), open(self._file(oid), "rb") as file:
            return zlib.decompress(file.read()).partition(b"\0")[2]
        if self._algorithm != "sha1":  # which is all that libgit2 knows
            return None
        import pygit2

        with suppress(KeyError, ValueError, OSError, pygit2.GitError):
            if self._library is None:
                self._library = pygit2.Odb(str(self._common_dir / "objects"))
                for folder in filter(None, (self.folder, self._lender)):
                    self._library.add_disk_alternate(str(folder))
            return bytes(self._library.read(oid)[1])
        return None

    def _file(self, oid: str) -> str:
        return f"{self.folder}/{oid[:2]}/{oid[2:]}"


def _header(kind: str, content: bytes) -> bytes:
    return f"{kind} {len(content)}\0".encode()
